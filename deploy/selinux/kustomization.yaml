# What the agent needs where SELinux confines pods. See docs/hosts.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
patches:
  - path: daemonset.yaml
