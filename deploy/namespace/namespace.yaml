apiVersion: v1
kind: Namespace
metadata:
  name: rota-system
  labels:
    # The agent runs as uid 0 and mounts host paths, which only this level admits.
    pod-security.kubernetes.io/enforce: privileged
    pod-security.kubernetes.io/audit: privileged
    pod-security.kubernetes.io/warn: privileged
