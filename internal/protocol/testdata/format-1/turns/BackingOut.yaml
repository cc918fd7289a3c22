lease:
  metadata:
    annotations:
      rota/roll: '{"format":1,"started":"2027-01-09T12:00:00Z","versions":[{"os":"flatcar","version":"1.0.0","firstSeen":"2027-01-09T12:00:00Z"},{"os":"flatcar","version":"2.0.0","firstSeen":"2027-01-09T12:00:00Z"}]}'
      rota/slots: '{"format":1,"slots":[{"turn":"t1","node":"a","uid":"node-2","machineID":"machine-3","role":"worker","admitted":"2027-01-09T12:00:00Z","alone":true}]}'
  spec:
    holderIdentity: a
node:
  metadata:
    annotations:
      rota/hold: "true"
      rota/report: '{"format":1,"bootID":"boot-1","bootTime":"2027-01-09T11:00:00Z","os":"flatcar","version":"1.0.0","updater":"staged","need":"update","staged":"2.0.0","needSince":"2027-01-09T11:00:00Z","acknowledged":"t1"}'
      rota/turn: '{"format":1,"id":"t1","phase":"BackingOut","times":{"BackingOut":"2027-01-09T12:00:00Z","Draining":"2027-01-09T12:00:00Z","Preparing":"2027-01-09T12:00:00Z"},"bootID":"boot-1","need":"update","os":"flatcar","from":"1.0.0","target":"2.0.0","baseline":{"residents":[{"namespace":"default","name":"logs"}],"workloads":[{"kind":"Deployment","namespace":"default","name":"db","uid":"db","ready":1},{"kind":"Deployment","namespace":"default","name":"web","uid":"web","ready":2}],"containers":["ff1cbbaa","f91cb238","9ed6bcd5"]},"cause":{"reason":"Held","message":"The
        node is held; let it go with `kubectl rota unhold a`."}}'
    creationTimestamp: "2027-01-09T11:00:00Z"
    labels:
      kubernetes.io/hostname: a
      rota/managed: "true"
    name: a
    uid: node-2
  status:
    conditions:
    - status: "True"
      type: Ready
    nodeInfo:
      bootID: boot-1
      machineID: machine-3
now: "2027-01-09T12:00:00Z"
