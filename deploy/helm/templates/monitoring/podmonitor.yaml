{{- if .Values.monitoring.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: rota-coordinator
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "rota.monitoringLabels" . | nindent 4 }}
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rota-coordinator
  podMetricsEndpoints:
    - port: http
      honorLabels: true # "node" is the node that is behind, not the coordinator's
{{- end }}
