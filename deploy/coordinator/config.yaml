apiVersion: v1
kind: ConfigMap
metadata:
  name: rota-config
  namespace: rota-system
data:
  # An empty policy means the defaults. If the policy is missing, no node gets a turn.
  config.yaml: ""
