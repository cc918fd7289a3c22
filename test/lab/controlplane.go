package lab

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/rota/rota/test/tools"
)

// ControlPlane is a real etcd, kube-apiserver, controller-manager and scheduler.
// It is slow to start, so it serves one Cluster after another.
type ControlPlane struct {
	// Client and Config act as an administrator, as does the file Kubeconfig.
	Client     kubernetes.Interface
	Config     *rest.Config
	Kubeconfig string

	dir       *scratch
	profile   profile
	port      int
	ca        []byte
	issuer    int
	processes []*Process
}

// StartControlPlane returns once the API server is ready.
func StartControlPlane(ctx context.Context) (*ControlPlane, error) {
	return startControlPlane(ctx, standInProfile())
}

func startControlPlane(ctx context.Context, p profile) (*ControlPlane, error) {
	dir, err := newScratch(p.scratchParent)
	if err != nil {
		return nil, err
	}
	cp := &ControlPlane{dir: dir, profile: p}
	if err := cp.start(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start the control plane: %w", err), cp.Close())
	}
	return cp, nil
}

// Close ends every process and removes their files.
func (cp *ControlPlane) Close() error {
	for _, p := range slices.Backward(cp.processes) {
		p.Kill()
	}
	return cp.dir.remove()
}

func (cp *ControlPlane) start(ctx context.Context) (err error) {
	if cp.port, err = freePort(); err != nil {
		return err
	}
	if err := cp.issueCredentials(); err != nil {
		return err
	}
	// etcd asks for no credentials, so it listens on sockets in the private
	// directory. It insists that their names look like host:port.
	if err := cp.run(ctx, tools.Etcd, Etcd,
		"--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap",
		"--listen-client-urls=unix://client:0", "--advertise-client-urls=unix://client:0",
		"--listen-peer-urls=unix://peer:0",
	); err != nil {
		return err
	}
	if err := cp.startAPIServer(ctx); err != nil {
		return err
	}
	client := []string{
		"--kubeconfig=" + cp.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=1000", "--kube-api-burst=1000",
	}
	if err := cp.run(ctx, tools.Scheduler, scheduler, client...); err != nil {
		return err
	}
	return cp.run(ctx, tools.ControllerManager, controllerManager,
		slices.Concat(client, cp.profile.controllerFlags, []string{"--flex-volume-plugin-dir=flex"})...)
}

func (cp *ControlPlane) startAPIServer(ctx context.Context) error {
	if err := cp.run(ctx, tools.APIServer, APIServer, append(cp.profile.apiServerFlags,
		"--etcd-servers=unix://client:0",
		"--bind-address="+cp.profile.address, "--advertise-address="+cp.profile.address,
		"--secure-port="+strconv.Itoa(cp.port),
		"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key",
		"--token-auth-file=tokens.csv",
		fmt.Sprintf("--service-account-issuer=https://issuer-%d.invalid", cp.issuer),
		"--service-account-key-file=signing.key", "--service-account-signing-key-file=signing.key",
		"--service-cluster-ip-range="+serviceRange,
		"--enable-priority-and-fairness=false",
	)...); err != nil {
		return err
	}
	return cp.awaitReady(ctx)
}

// ChangeIssuer restarts the API server under another issuer of service-account
// tokens, and trusts the old one no more.
func (cp *ControlPlane) ChangeIssuer(ctx context.Context) error {
	apiServer := cp.process(APIServer)
	apiServer.Kill()
	cp.processes = slices.DeleteFunc(cp.processes, func(p *Process) bool { return p == apiServer })
	cp.issuer++
	return cp.startAPIServer(ctx)
}

func (cp *ControlPlane) run(ctx context.Context, tool tools.Tool, name Server, args ...string) error {
	path, err := tools.Find(ctx, tool)
	if err != nil {
		return err
	}
	cmd := exec.Command(path, args...)
	cmd.Dir = cp.dir.path
	cmd.Env = append([]string{"ETCD_UNSUPPORTED_ARCH=arm64"}, cp.profile.env...) // and none of the user's ETCD_ or proxy settings
	p, err := startProcess(cmd, filepath.Join(cmp.Or(cp.profile.logs, cp.dir.path), string(name)+".log"))
	if err != nil {
		return err
	}
	cp.processes = append(cp.processes, p)
	return nil
}

func (cp *ControlPlane) awaitReady(ctx context.Context) error {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	return Await(ctx, func() error {
		if err := cp.checkProcesses(); err != nil {
			giveUp(err)
		}
		return cp.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}

func (cp *ControlPlane) checkProcesses() error {
	for _, p := range cp.processes {
		if !p.Running() {
			return fmt.Errorf("%s has exited:\n%s", p.cmd.Path, tail(p.log, 10))
		}
	}
	return nil
}

// issueCredentials writes the API server's keys and sets up the administrator's client.
func (cp *ControlPlane) issueCredentials() error {
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKey(cp.profile.address, []net.IP{net.ParseIP(serviceAddress)}, nil)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	cp.ca = servingCert
	var tokens []byte
	for _, u := range append(cp.profile.users, user{file: "admin", name: "admin", group: "system:masters"}) {
		token := rand.Text()
		tokens = fmt.Appendf(tokens, "%s,%s,%s,%s\n", token, u.name, u.name, u.group)
		if err := cp.writeKubeconfig(cp.KubeconfigOf(u.file), clientcmdapi.AuthInfo{Token: token}); err != nil {
			return err
		}
	}
	for name, content := range map[string][]byte{
		"serving.crt": servingCert,
		"serving.key": servingKey,
		"signing.key": signingKey,
		"tokens.csv":  tokens,
	} {
		if err := os.WriteFile(filepath.Join(cp.dir.path, name), content, 0o600); err != nil {
			return err
		}
	}
	cp.Kubeconfig = cp.KubeconfigOf("admin")
	if cp.Config, err = clientcmd.BuildConfigFromFlags("", cp.Kubeconfig); err != nil {
		return err
	}
	cp.Config.QPS = -1 // no limit
	cp.Config.WarningHandler = rest.NoWarnings{}
	compact := rest.CopyConfig(cp.Config)
	compact.ContentType = runtime.ContentTypeProtobuf
	cp.Client, err = kubernetes.NewForConfig(compact)
	return err
}

func (cp *ControlPlane) writeKubeconfig(path string, user clientcmdapi.AuthInfo) error {
	server := "https://" + cp.profile.address + ":" + strconv.Itoa(cp.port)
	return writeKubeconfigFor(path, clientcmdapi.Cluster{Server: server, CertificateAuthorityData: cp.ca}, user)
}

func writeKubeconfigFor(path string, cluster clientcmdapi.Cluster, user clientcmdapi.AuthInfo) error {
	const name = "lab"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{name: &cluster},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: &user},
		Contexts:       map[string]*clientcmdapi.Context{name: {Cluster: name, AuthInfo: name}},
		CurrentContext: name,
	}, path)
}

func freePort() (int, error) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	return listener.Addr().(*net.TCPAddr).Port, listener.Close()
}
