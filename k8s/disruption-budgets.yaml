apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: ingester
  namespace: bayplan
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: ingester}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: scheduler
  namespace: bayplan
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: scheduler}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: binder
  namespace: bayplan
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: binder}
