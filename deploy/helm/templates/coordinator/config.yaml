apiVersion: v1
kind: ConfigMap
metadata:
  name: rota-config
  namespace: {{ .Release.Namespace | quote }}
data:
  # An empty policy means the defaults. A missing one admits no node.
  {{- with .Values.config }}
  config.yaml: |
    {{- include "rota.policy" . | nindent 4 }}
  {{- else }}
  config.yaml: ""
  {{- end }}
