apiVersion: v1
kind: ConfigMap
metadata:
  name: rota-config
  namespace: {{ .Release.Namespace | quote }}
data:
  # An empty policy means the defaults. If the policy is missing, no node gets a turn.
  {{- with .Values.config }}
  config.yaml: |
    {{- include "rota.policy" . | nindent 4 }}
  {{- else }}
  config.yaml: ""
  {{- end }}
