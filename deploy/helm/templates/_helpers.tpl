{{- define "rota.image" -}}
{{- $image := .Values.image -}}
{{- $image.repository -}}
{{- if or $image.tag (not $image.digest) }}:{{ $image.tag | default .Chart.AppVersion }}{{ end -}}
{{- with $image.digest }}@{{ . }}{{ end -}}
{{- end }}

{{/*
rota.policy renders the policy as YAML, or as JSON if it has a selector such as "a, ! b".
toYaml would drop the quotes of that selector, and the coordinator would then refuse it.
*/}}
{{- define "rota.policy" -}}
{{- if contains "! " (toJson .) }}{{ toPrettyJson . }}{{ else }}{{ toYaml . }}{{ end -}}
{{- end }}

{{- define "rota.monitoringLabels" -}}
{{- merge (dict) (.Values.monitoring.labels | default dict) (dict "app.kubernetes.io/part-of" "rota") | toYaml -}}
{{- end }}
