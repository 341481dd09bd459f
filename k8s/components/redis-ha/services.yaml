# One for each pod: a name then resolves while its pod is gone, and Sentinel stalls on one that does not.
apiVersion: v1
kind: Service
metadata:
  name: redis-0
  namespace: bayplan
  labels: {app.kubernetes.io/name: bayplan}
spec:
  selector: {statefulset.kubernetes.io/pod-name: redis-0}
  publishNotReadyAddresses: true
  ports:
    - {name: server, port: 6379}
    - {name: sentinel, port: 26379}
---
apiVersion: v1
kind: Service
metadata:
  name: redis-1
  namespace: bayplan
  labels: {app.kubernetes.io/name: bayplan}
spec:
  selector: {statefulset.kubernetes.io/pod-name: redis-1}
  publishNotReadyAddresses: true
  ports:
    - {name: server, port: 6379}
    - {name: sentinel, port: 26379}
---
apiVersion: v1
kind: Service
metadata:
  name: redis-2
  namespace: bayplan
  labels: {app.kubernetes.io/name: bayplan}
spec:
  selector: {statefulset.kubernetes.io/pod-name: redis-2}
  publishNotReadyAddresses: true
  ports:
    - {name: server, port: 6379}
    - {name: sentinel, port: 26379}
