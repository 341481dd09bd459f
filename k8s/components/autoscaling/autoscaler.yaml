apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: scheduler
  namespace: bayplan
  labels: {app.kubernetes.io/name: bayplan}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: scheduler}
  minReplicas: 2
  maxReplicas: 8
  metrics:
    - type: External
      external:
        metric: {name: bayplan_plannable_pods}
        target: {type: AverageValue, averageValue: "1000"}
  # A new worker loads the whole cluster first, and each change deals the partitions anew.
  behavior:
    scaleUp:
      policies: [{type: Pods, value: 2, periodSeconds: 60}]
    scaleDown:
      stabilizationWindowSeconds: 600
      policies: [{type: Pods, value: 1, periodSeconds: 120}]
