{{- define "rota.image" -}}
{{- $image := .Values.image -}}
{{- $image.repository -}}
{{- if or $image.tag (not $image.digest) }}:{{ $image.tag | default .Chart.AppVersion }}{{ end -}}
{{- with $image.digest }}@{{ . }}{{ end -}}
{{- end }}

{{/* toYaml drops the quotes of a selector such as "a, ! b", which the coordinator then refuses. */}}
{{- define "rota.policy" -}}
{{- if contains "! " (toJson .) }}{{ toPrettyJson . }}{{ else }}{{ toYaml . }}{{ end -}}
{{- end }}

{{- define "rota.monitoringLabels" -}}
{{- merge (dict) (.Values.monitoring.labels | default dict) (dict "app.kubernetes.io/part-of" "rota") | toYaml -}}
{{- end }}
