# The FleetLock endpoint, which holds zincati's reboots on Fedora CoreOS. See docs/fedora-coreos.md.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - service.yaml
patches:
  - path: deployment.yaml
