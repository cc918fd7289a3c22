package lab

import (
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
	port      int
	ca        []byte
	processes []*Process
}

// StartControlPlane returns once the API server is ready.
func StartControlPlane(ctx context.Context) (*ControlPlane, error) {
	dir, err := newScratch()
	if err != nil {
		return nil, err
	}
	cp := &ControlPlane{dir: dir}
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
	if err := cp.run(ctx, tools.Etcd, "etcd",
		"--data-dir=etcd", "--unsafe-no-fsync", "--logger=zap",
		"--listen-client-urls=unix://client:0", "--advertise-client-urls=unix://client:0",
		"--listen-peer-urls=unix://peer:0",
	); err != nil {
		return err
	}
	if err := cp.run(ctx, tools.APIServer, "apiserver",
		"--etcd-servers=unix://client:0",
		"--bind-address=127.0.0.1", "--secure-port="+strconv.Itoa(cp.port),
		"--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none",
		"--tls-cert-file=serving.crt", "--tls-private-key-file=serving.key",
		"--token-auth-file=tokens.csv", "--authorization-mode=RBAC",
		"--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file=signing.key", "--service-account-signing-key-file=signing.key",
		"--service-cluster-ip-range=10.96.0.0/24",
		"--disable-admission-plugins=ServiceAccount", // nothing in a stand-in pod reads a token
		"--enable-priority-and-fairness=false",
	); err != nil {
		return err
	}
	if err := cp.awaitReady(ctx); err != nil {
		return err
	}
	client := []string{
		"--kubeconfig=" + cp.Kubeconfig, "--leader-elect=false", "--secure-port=0",
		"--kube-api-qps=1000", "--kube-api-burst=1000",
	}
	if err := cp.run(ctx, tools.Scheduler, "scheduler", client...); err != nil {
		return err
	}
	// With no garbage collector, a test may give a pod an owner that does not exist.
	return cp.run(ctx, tools.ControllerManager, "controller-manager", append(client,
		"--controllers=deployment,replicaset,statefulset,daemonset,disruption,nodelifecycle",
		"--flex-volume-plugin-dir=flex",
	)...)
}

func (cp *ControlPlane) run(ctx context.Context, tool tools.Tool, name string, args ...string) error {
	path, err := tools.Find(ctx, tool)
	if err != nil {
		return err
	}
	cmd := exec.Command(path, args...)
	cmd.Dir = cp.dir.path
	cmd.Env = []string{"ETCD_UNSUPPORTED_ARCH=arm64"} // and none of the user's ETCD_ or proxy settings
	p, err := startProcess(cmd, filepath.Join(cp.dir.path, name+".log"))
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
	servingCert, servingKey, err := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	if err != nil {
		return err
	}
	signingKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	token := rand.Text()
	for name, content := range map[string][]byte{
		"serving.crt": servingCert,
		"serving.key": servingKey,
		"signing.key": signingKey,
		"tokens.csv":  []byte(token + ",admin,admin,system:masters\n"),
	} {
		if err := os.WriteFile(filepath.Join(cp.dir.path, name), content, 0o600); err != nil {
			return err
		}
	}
	cp.ca = servingCert
	cp.Kubeconfig = filepath.Join(cp.dir.path, "kubeconfig")
	if err := cp.writeKubeconfig(cp.Kubeconfig, token); err != nil {
		return err
	}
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

func (cp *ControlPlane) writeKubeconfig(path, token string) error {
	const name = "lab"
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{
			name: {Server: "https://127.0.0.1:" + strconv.Itoa(cp.port), CertificateAuthorityData: cp.ca},
		},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{name: {Token: token}},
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
