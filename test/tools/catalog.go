package tools

// A Tool is an outside program, by the name of its executable.
type Tool string

// The tools that Find knows.
const (
	Etcd              Tool = "etcd"
	APIServer         Tool = "kube-apiserver"
	ControllerManager Tool = "kube-controller-manager"
	Scheduler         Tool = "kube-scheduler"
	Kubectl           Tool = "kubectl"
	Kubelet           Tool = "kubelet"
	Proxy             Tool = "kube-proxy"
	Helm              Tool = "helm"
	DBusDaemon        Tool = "dbus-daemon"
	Prometheus        Tool = "prometheus"
	Linter            Tool = "golangci-lint"
)

// A source says where one tool comes from.
type source struct {
	version      string
	condaPackage string
	// release is zero where the makers publish no binary.
	release release
	// ignorePath is for a tool whose verdict changes between versions.
	ignorePath bool
}

// A release is a download from a tool's makers. In each field, {name},
// {version}, {os} and {arch} are filled in.
type release struct {
	url       string
	checksums string
	// member is the program's path in a .tar.gz, or empty for a bare program.
	member string
}

const kubernetesVersion = "1.34.3"

var (
	kubernetesRelease = release{
		url:       "https://dl.k8s.io/release/v{version}/bin/{os}/{arch}/{name}",
		checksums: "https://dl.k8s.io/release/v{version}/bin/{os}/{arch}/{name}.sha256",
	}
	etcdRelease = release{
		url:       "https://github.com/etcd-io/etcd/releases/download/v{version}/etcd-v{version}-{os}-{arch}.tar.gz",
		checksums: "https://github.com/etcd-io/etcd/releases/download/v{version}/SHA256SUMS",
		member:    "etcd-v{version}-{os}-{arch}/etcd",
	}
	helmRelease = release{
		url:       "https://get.helm.sh/helm-v{version}-{os}-{arch}.tar.gz",
		checksums: "https://get.helm.sh/helm-v{version}-{os}-{arch}.tar.gz.sha256sum",
		member:    "{os}-{arch}/helm",
	}
	linterRelease = release{
		url:       "https://github.com/golangci/golangci-lint/releases/download/v{version}/{name}-{version}-{os}-{arch}.tar.gz",
		checksums: "https://github.com/golangci/golangci-lint/releases/download/v{version}/{name}-{version}-checksums.txt",
		member:    "{name}-{version}-{os}-{arch}/{name}",
	}
)

var catalog = map[Tool]source{
	Etcd:              {version: "3.4.16", condaPackage: "etcd", release: etcdRelease},
	APIServer:         {version: kubernetesVersion, condaPackage: "kubernetes-server", release: kubernetesRelease},
	ControllerManager: {version: kubernetesVersion, condaPackage: "kubernetes-server", release: kubernetesRelease},
	Scheduler:         {version: kubernetesVersion, condaPackage: "kubernetes-server", release: kubernetesRelease},
	Kubectl:           {version: kubernetesVersion, condaPackage: "kubernetes-client", release: kubernetesRelease},
	Kubelet:           {version: kubernetesVersion, condaPackage: "kubernetes-node", release: kubernetesRelease},
	Proxy:             {version: kubernetesVersion, condaPackage: "kubernetes-node", release: kubernetesRelease},
	Helm:              {version: "4.2.0", condaPackage: "kubernetes-helm", release: helmRelease},
	DBusDaemon:        {version: "1.16.2", condaPackage: "dbus"},
	Prometheus:        {version: "2.34.0", condaPackage: "prometheus"},
	Linter:            {version: "2.12.2", condaPackage: "golangci-lint", release: linterRelease, ignorePath: true},
}
