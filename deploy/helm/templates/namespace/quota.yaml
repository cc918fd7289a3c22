# Some clusters, such as GKE, admit the system priority classes outside
# kube-system only where a quota covers them. The number is not meant as a limit.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: rota-critical-pods
  namespace: {{ .Release.Namespace | quote }}
spec:
  hard:
    pods: 1M
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [system-node-critical, system-cluster-critical]
