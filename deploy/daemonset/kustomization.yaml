apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# In the order listed, so that the agent is confined before it has any rights.
sortOptions:
  order: fifo
resources:
  - ../namespace
  - admission.yaml
  - rbac.yaml
  - daemonset.yaml
