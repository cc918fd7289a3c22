paused: false
maxUnavailable: 1
tolerateUnavailable: "5%"
order: control-plane-first
approval: none
settleTime: 30s
rebootTimeout: 15m
minUptime: 2m
minVersionAge: 0s
allowDowngrade: false
onBlocked: keep
onNodeLost: halt
identity: machine-id
timeZone: UTC
windows: []
blackouts: []
allowedVersions: []
blockedVersions: []
canary: {soakTime: 0s, watchTime: 1h, group: ""}
updates:
  staleAfter: 3d
drain: {timeout: 15m, onTimeout: back-out, postDelay: 5s, barePods: block, emptyDir: evict, degraded: wait, maxWait: 1d, waitFor: [], noRoom: warn, skipSelector: "", checkReplacements: false}
recovery: {timeout: 15m, onTimeout: wait}
gates: {blockingPods: [], objects: [], prometheus: {url: "", alerts: "", ignoreAlerts: "", queries: []}}
hooks: {beforeDrain: [], afterReboot: []}
groups: []
notify: []
clusterName: ""
patchWithin: ""
onLate: alert
