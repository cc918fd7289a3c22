# For the Prometheus operator and Grafana's dashboard sidecar. See docs/monitoring.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: rota-system
resources:
  - podmonitor.yaml
  - rules.yaml
configMapGenerator:
  - name: rota-dashboard
    files: [dashboard.json]
    options:
      disableNameSuffixHash: true
      labels:
        grafana_dashboard: "1"
