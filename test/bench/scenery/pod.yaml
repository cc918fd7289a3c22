# An ordinary service's pod, with a sidecar, as its kubelet reports it.
metadata:
  name: model
  generateName: checkout-7d9c8b6f54-
  annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9090", kubectl.kubernetes.io/restartedAt: "2027-01-04T09:12:44Z"}
  labels:
    app.kubernetes.io/name: checkout
    app.kubernetes.io/instance: checkout-production
    app.kubernetes.io/version: 2.41.0
    app.kubernetes.io/managed-by: Helm
    pod-template-hash: 7d9c8b6f54
spec:
  serviceAccountName: checkout
  containers:
    - name: app
      image: registry.example.com/shop/checkout:2.41.0
      args: [--listen=:8080, --config=/etc/checkout/config.yaml]
      ports: [{name: http, containerPort: 8080}, {name: metrics, containerPort: 9090}]
      env:
        - {name: LOG_LEVEL, value: info}
        - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: DATABASE_URL, valueFrom: {secretKeyRef: {name: checkout, key: database}}}
      resources: {requests: {cpu: 100m, memory: 256Mi}, limits: {memory: 512Mi}}
      readinessProbe: {httpGet: {path: /readyz, port: http}}
      volumeMounts:
        - {name: config, mountPath: /etc/checkout}
        - {name: kube-api-access, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
    - name: proxy
      image: registry.example.com/platform/proxy:1.28.2
      resources: {requests: {cpu: 10m, memory: 64Mi}}
  volumes:
    - {name: config, configMap: {name: checkout}}
    - name: kube-api-access
      projected: {sources: [{serviceAccountToken: {path: token}}, {configMap: {name: kube-root-ca.crt}}]}
status:
  phase: Running
  hostIP: 10.20.30.40
  podIP: 100.96.12.34
  startTime: &then "2027-01-04T09:12:45Z"
  conditions:
    - {type: PodReadyToStartContainers, status: "True", lastTransitionTime: *then}
    - {type: Initialized, status: "True", lastTransitionTime: *then}
    - {type: Ready, status: "True", lastTransitionTime: *then}
    - {type: ContainersReady, status: "True", lastTransitionTime: *then}
    - {type: PodScheduled, status: "True", lastTransitionTime: *then}
  containerStatuses:
    - name: app
      ready: true
      state: {running: {startedAt: *then}}
      image: registry.example.com/shop/checkout:2.41.0
      imageID: registry.example.com/shop/checkout@sha256:1111111111111111111111111111111111111111111111111111111111111111
      containerID: containerd://2222222222222222222222222222222222222222222222222222222222222222
    - name: proxy
      ready: true
      state: {running: {startedAt: *then}}
      image: registry.example.com/platform/proxy:1.28.2
      imageID: registry.example.com/platform/proxy@sha256:3333333333333333333333333333333333333333333333333333333333333333
      containerID: containerd://4444444444444444444444444444444444444444444444444444444444444444
