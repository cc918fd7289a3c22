apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rota-node-agent
  namespace: rota-system
spec:
  template:
    spec:
      securityContext:
        # The usual container_t may not use the system bus, or write /var/lib/rota.
        seLinuxOptions:
          type: spc_t
