# A hook to copy. It answers the policy
#   hooks: {beforeDrain: example.com/checked, afterReboot: example.com/checked}
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rota-hook
resources:
  - access.yaml
  - daemonset.yaml
configMapGenerator:
  - name: rota-hook
    files: [hook.sh]
