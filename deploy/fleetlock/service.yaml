apiVersion: v1
kind: Service
metadata:
  name: rota-fleetlock
  namespace: rota-system
  labels:
    app.kubernetes.io/name: rota-coordinator
    app.kubernetes.io/part-of: rota
spec:
  # A host does not use the cluster's DNS, so set clusterIP in your overlay, and give zincati that address.
  selector:
    app.kubernetes.io/name: rota-coordinator
  ports:
    - name: fleetlock
      port: 80
      targetPort: fleetlock
