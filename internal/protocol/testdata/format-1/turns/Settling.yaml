lease:
  metadata:
    annotations:
      rota/roll: '{"format":1,"started":"2027-01-09T12:00:00Z","versions":[{"os":"flatcar","version":"1.0.0","firstSeen":"2027-01-09T12:00:00Z"},{"os":"flatcar","version":"2.0.0","firstSeen":"2027-01-09T12:00:00Z"}]}'
      rota/slots: '{"format":1,"slots":[{"turn":"t1","node":"a","uid":"node-2","machineID":"machine-3","role":"worker","admitted":"2027-01-09T12:00:00Z","alone":true,"committed":true}]}'
  spec:
    holderIdentity: a
node:
  metadata:
    annotations:
      cluster-autoscaler.kubernetes.io/scale-down-disabled: "true"
      karpenter.sh/do-not-disrupt: "true"
      rota/report: '{"format":1,"bootID":"boot-15","bootTime":"2027-01-09T12:00:00Z","os":"flatcar","version":"2.0.0","updater":"idle"}'
      rota/turn: '{"format":1,"id":"t1","phase":"Settling","times":{"Draining":"2027-01-09T12:00:00Z","Preparing":"2027-01-09T12:00:00Z","Rebooting":"2027-01-09T12:00:00Z","Settling":"2027-01-09T12:00:00Z","Verifying":"2027-01-09T12:00:00Z"},"bootID":"boot-1","need":"update","os":"flatcar","from":"1.0.0","target":"2.0.0","booted":"2.0.0","marks":{"autoscalers":{"cluster-autoscaler.kubernetes.io/scale-down-disabled":null,"karpenter.sh/do-not-disrupt":null}},"baseline":{"residents":[{"namespace":"default","name":"logs"}],"workloads":[{"kind":"Deployment","namespace":"default","name":"web","uid":"web","ready":2}],"containers":["f91cb238"]}}'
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
      bootID: boot-15
      machineID: machine-3
now: "2027-01-09T12:00:00Z"
