# Room for four pods, booked ahead, and a Deployment that takes two of the slots.
# The annotation keeps each pod's room for its replacement.
apiVersion: scheduling.bayplan.dev/v1alpha1
kind: Reservation
metadata:
  name: launch
spec:
  count: 4
  requests: {cpu: 2, memory: 4Gi}
  podSelector:
    matchLabels: {app: shop}
  ttlSeconds: 3600
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
      annotations:
        bayplan.dev/keep-room: 2m
    spec:
      schedulerName: bayplan
      containers:
        - name: main
          image: busybox:1.37
          command: ["sleep", "infinity"]
          resources:
            requests: {cpu: 2, memory: 4Gi}
