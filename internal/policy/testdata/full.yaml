# Every key, each away from its default.
paused: true
maxUnavailable: 10%
tolerateUnavailable: 2
order: workers-first
approval: first-node
settleTime: 90s
rebootTimeout: 1h30m
minUptime: 10m
minVersionAge: 2d
allowDowngrade: true
onBlocked: unstage
onNodeLost: continue
identity: system-uuid
timeZone: Europe/Berlin
windows:
  - Sat 22:00-02:00
  - Mon-Fri 01:00-05:00
blackouts:
  - 2027-12-24..2028-01-02
  - 2028-05-01
allowedVersions: [flatcar/4593.2.5, "ubuntu/>=6.8.0-101"]
blockedVersions: ["<4000"]
canary:
  soakTime: 2h
  watchTime: 3h
  group: rest
updates:
  staleAfter: 1w
drain:
  timeout: 20m
  onTimeout: wait
  postDelay: 0
  barePods: evict
  emptyDir: block
  degraded: evict
  maxWait: 6h
  waitFor: [app=render]
  noRoom: block
  skipSelector: app=cache
  checkReplacements: true
recovery:
  timeout: 1h
  onTimeout: continue
gates:
  blockingPods:
    - app=backup,tier in (db,queue)
  prometheus:
    url: https://prometheus.example:9090/prom
    alerts: ^(Ceph|etcd)
    ignoreAlerts: ^CephNearFull$
    queries:
      - up{job="db"} < 1
  objects:
    - resource: cephclusters.ceph.rook.io
      namespace: rook-ceph
      name: main
      for: jsonpath={.status.ceph.health}=HEALTH_OK
    - resource: deployments.apps
      selector: tier=db
      for: condition=Available
hooks:
  beforeDrain: [example.com/backed-up, example.com/quiet]
  afterReboot: [example.com/checked]
groups:
  - name: storage
    selector: pool=storage
    maxUnavailable: 1
    windows: [Sun 00:00-24:00]
  - name: rest
    selector: "!gpu"
notify:
  - ops
  - name: pager
    kinds: [Halted, Late]
clusterName: prod-eu
patchWithin: 1w
onLate: ignore-windows
