apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - daemonset
  # The coordinator is listed file by file, because both bases include the Namespace
  # and kustomize refuses a duplicate.
  - coordinator/rbac.yaml
  - coordinator/viewer.yaml
  - coordinator/config.yaml
  - coordinator/deployment.yaml
