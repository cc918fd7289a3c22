apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rota-hook
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rota-hook
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rota-hook
    spec:
      serviceAccountName: rota-hook
      # For one hook alone, use a nodeSelector such as rota/hook: before-drain.
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - {key: rota/hook, operator: Exists}
      tolerations:
        - operator: Exists
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: hook
          image: alpine/kubectl:1.34.1 # or any with sh and kubectl
          command: [sh, /hook/hook.sh]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests: {cpu: 10m, memory: 64Mi}
          volumeMounts:
            - {name: script, mountPath: /hook, readOnly: true}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
      volumes:
        - name: script
          configMap:
            name: rota-hook
