apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
cgroupDriver: systemd
enableServer: false
runtimeRequestTimeout: 10m # an emulated CPU is slow
clusterDNS: [10.96.0.10] # nothing answers there; it only silences a warning
