# What the agent needs on OpenShift. See docs/openshift.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - scc.yaml
  - rbac.yaml
