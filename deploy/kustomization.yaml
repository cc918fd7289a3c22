apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - daemonset
  # By file: each base brings the namespace, and kustomize refuses it twice.
  - coordinator/rbac.yaml
  - coordinator/config.yaml
  - coordinator/deployment.yaml
