apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rota-coordinator
  labels:
    app.kubernetes.io/part-of: rota
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rota-coordinator
  podMetricsEndpoints:
    - port: http
      honorLabels: true # "node" is the node that is behind, not the coordinator's
