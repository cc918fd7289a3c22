# /etc/rota/node-agent.yaml. The keys are the flags in `rota-node-agent --help`.
# After a change: systemctl restart rota-node-agent

# kubelet's own. This is kubeadm's path; under kops it is /var/lib/kubelet/kubeconfig.
kubeconfig: /etc/kubernetes/kubelet.conf

# Needed only if the Node is not named after the host, as with --hostname-override.
#node-name: worker-1
