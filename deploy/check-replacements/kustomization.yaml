# The permissions that drain.checkReplacements needs. See docs/gates.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - admission.yaml
  - rbac.yaml
