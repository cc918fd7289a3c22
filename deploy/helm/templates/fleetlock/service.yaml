{{- if (.Values.fleetlock).enabled }}
apiVersion: v1
kind: Service
metadata:
  name: rota-fleetlock
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: rota-coordinator
    app.kubernetes.io/part-of: rota
spec:
  {{- with .Values.fleetlock.clusterIP }}
  clusterIP: {{ . | quote }}
  {{- end }}
  selector:
    app.kubernetes.io/name: rota-coordinator
  ports:
    - name: fleetlock
      port: 80
      targetPort: fleetlock
{{- end }}
