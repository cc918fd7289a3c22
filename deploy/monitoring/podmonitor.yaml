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
      honorLabels: true # keeps the label "node" as the node that a metric is about, not the coordinator's node
