apiVersion: apps/v1
kind: Deployment
metadata:
  name: rota-coordinator
  namespace: {{ .Release.Namespace | quote }}
  labels:
    app.kubernetes.io/name: rota-coordinator
    app.kubernetes.io/part-of: rota
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: rota-coordinator
  strategy:
    type: RollingUpdate
    # Without a surge pod, an update needs no spare capacity and the replicas stay on different nodes.
    rollingUpdate:
      maxSurge: 0
      maxUnavailable: 1
  template:
    metadata:
      labels:
        app.kubernetes.io/name: rota-coordinator
        app.kubernetes.io/part-of: rota
        # The pod tolerates a cordon, so it could come back to a node that Cluster API drains, and be evicted without end.
        cluster.x-k8s.io/drain: skip
    # Set no hostname or hostNetwork: the coordinator finds its own pod by its hostname.
    spec:
      serviceAccountName: rota-coordinator
      priorityClassName: system-cluster-critical
      enableServiceLinks: false # a Service named rota-* would set ROTA_* variables
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.coordinator.nodeSelector }}
      nodeSelector: {{- toYaml . | nindent 8 }}
      {{- end }}
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: rota-coordinator
      # Do not tolerate every taint. A replica must be evicted from an unreachable node after
      # the default five minutes, so that a running coordinator remains to report the problem.
      tolerations:
        # In a one-node cluster, the coordinator has to run on the cordoned node.
        - {key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
        {{- with .Values.coordinator.tolerations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      securityContext:
        runAsNonRoot: true # the image's 65532, or any uid that the platform assigns
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: coordinator
          image: {{ include "rota.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [/coordinator]
          args:
            - --listen=:8080
            {{- with .Values.coordinator.extraArgs }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          env:
            {{- if (.Values.fleetlock).enabled }}
            - name: ROTA_FLEETLOCK_LISTEN
              value: ":8081"
            {{- end }}
            - name: ROTA_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            {{- with .Values.coordinator.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            {{- if (.Values.fleetlock).enabled }}
            - name: fleetlock
              containerPort: 8081
            {{- end }}
            - name: http
              containerPort: 8080
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          {{- with .Values.coordinator.resources }}
          resources: {{- toYaml . | nindent 12 }}
          {{- end }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
