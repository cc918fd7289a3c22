lease:
  metadata:
    annotations:
      rota/roll: '{"format":1,"versions":[{"os":"flatcar","version":"1.0.0","firstSeen":"2027-01-09T12:00:00Z"},{"os":"flatcar","version":"2.0.0","firstSeen":"2027-01-09T12:00:00Z"}]}'
      rota/slots: '{"format":1,"slots":[]}'
node:
  metadata:
    annotations:
      rota/report: '{"format":1,"bootID":"boot-1","bootTime":"2027-01-09T11:00:00Z","os":"flatcar","version":"1.0.0","updater":"staged","need":"update","staged":"2.0.0","needSince":"2027-01-09T11:00:00Z","acknowledged":"t1","accepted":"t1"}'
      rota/turn: '{"format":1,"id":"t1","phase":"Released","times":{"Draining":"2027-01-09T12:00:00Z","Preparing":"2027-01-09T12:00:00Z","Rebooting":"2027-01-09T12:00:00Z","Released":"2027-01-09T12:00:00Z"},"bootID":"boot-1","need":"update","os":"flatcar","from":"1.0.0","target":"2.0.0","marks":{"cordon":true,"loadBalancer":true},"baseline":{"residents":[{"namespace":"default","name":"logs"}],"workloads":[{"kind":"Deployment","namespace":"default","name":"web","uid":"web","ready":2}],"containers":["f91cb238"]},"outcome":"Released"}'
    creationTimestamp: "2027-01-09T11:00:00Z"
    labels:
      kubernetes.io/hostname: a
      node.kubernetes.io/exclude-from-external-load-balancers: ""
      rota/managed: "true"
    name: a
    uid: node-2
  spec:
    unschedulable: true
  status:
    conditions:
    - status: "True"
      type: Ready
    nodeInfo:
      bootID: boot-1
      machineID: machine-3
now: "2027-01-09T12:00:00Z"
