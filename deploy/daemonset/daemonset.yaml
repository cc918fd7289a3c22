apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: rota-node-agent
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota-node-agent
    app.kubernetes.io/part-of: rota
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: rota-node-agent
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10% # rounded up; locksmithd stays masked meanwhile
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rota-node-agent
        app.kubernetes.io/part-of: rota
    spec:
      serviceAccountName: rota-node-agent
      priorityClassName: system-node-critical
      enableServiceLinks: false # a Service named rota-* would set ROTA_* variables
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              # Any value of the label matches, so that changing the value does not remove the agent.
              - matchExpressions:
                  - key: rota/managed
                    operator: Exists
      tolerations:
        - operator: Exists
      securityContext:
        # The agent runs as root, because systemd, logind and update-engine authorize a caller by its uid.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: node-agent
          image: rota:dev
          imagePullPolicy: IfNotPresent
          command: [/node-agent]
          args: [--host-root=/host, "--listen=:8080"]
          env:
            - name: ROTA_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: DBUS_SYSTEM_BUS_ADDRESS
              value: unix:path=/host/run/dbus/system_bus_socket
          ports:
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          # The agent is ready while it can reach the API server. A problem on the host shows in Rota's status instead.
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: 5m, memory: 24Mi}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            privileged: false
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
            # The runtime's default profile has no D-Bus rule, so Ubuntu's bus would refuse the agent.
            appArmorProfile:
              type: Unconfined
          volumeMounts:
            - name: run
              mountPath: /host/run
              readOnly: true
              recursiveReadOnly: IfPossible
            - name: os-release
              mountPath: /host/etc/os-release
              readOnly: true
            - name: boot-id
              mountPath: /host/proc/sys/kernel/random/boot_id
              readOnly: true
            - name: record
              mountPath: /host/var/lib/rota
            - name: apt
              mountPath: /host/etc/apt
              readOnly: true
            - name: apt-state
              mountPath: /host/var/lib/apt
              readOnly: true
            - name: dpkg
              mountPath: /host/var/lib/dpkg
              readOnly: true
            - name: rpm
              mountPath: /host/var/lib/rpm
              readOnly: true
            - name: boot
              mountPath: /host/boot
              readOnly: true
              recursiveReadOnly: IfPossible
      volumes:
        # This holds the record of what Rota has changed on the host. The agent writes to no other directory.
        - name: record
          hostPath: {path: /var/lib/rota, type: DirectoryOrCreate}
        # apt's settings, the times of its last checks, and dpkg's lock. Where there is no apt, they stay empty.
        - name: apt
          hostPath: {path: /etc/apt, type: DirectoryOrCreate}
        - name: apt-state
          hostPath: {path: /var/lib/apt, type: DirectoryOrCreate}
        - name: dpkg
          hostPath: {path: /var/lib/dpkg, type: DirectoryOrCreate}
        # rpm's lock, and the time of its last install. Where there is no rpm, it stays empty.
        - name: rpm
          hostPath: {path: /var/lib/rpm, type: DirectoryOrCreate}
        # The installed kernels, and which of them the boot loader starts next.
        - name: boot
          hostPath: {path: /boot, type: DirectoryOrCreate}
        # All of /run is mounted, because the bus socket and reboot-required are created and removed while the pod runs.
        - name: run
          hostPath: {path: /run, type: Directory}
        # /etc/os-release is often a symbolic link. The container runtime resolves it on the host.
        - name: os-release
          hostPath: {path: /etc/os-release, type: File}
        # Where a node is itself a container, the pod's own boot id is not the node's.
        - name: boot-id
          hostPath: {path: /proc/sys/kernel/random/boot_id, type: File}
