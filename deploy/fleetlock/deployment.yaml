apiVersion: apps/v1
kind: Deployment
metadata:
  name: rota-coordinator
  namespace: rota-system
spec:
  template:
    spec:
      containers:
        - name: coordinator
          env:
            - name: ROTA_FLEETLOCK_LISTEN
              value: ":8081"
          ports:
            - name: fleetlock
              containerPort: 8081
