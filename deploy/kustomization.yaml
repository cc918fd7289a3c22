apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# In the order listed, so that the agent is confined before it has any rights.
sortOptions:
  order: fifo
resources:
  - daemonset
  # By file: each base brings the namespace, and kustomize refuses it twice.
  - coordinator/rbac.yaml
  - coordinator/config.yaml
  - coordinator/deployment.yaml
