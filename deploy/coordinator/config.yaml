apiVersion: v1
kind: ConfigMap
metadata:
  name: rota-config
  namespace: rota-system
data:
  # An empty policy means the defaults. A missing one admits no node.
  config.yaml: ""
