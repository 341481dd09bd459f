# Beside the base's policy: the services may reach the Sentinels, and Redis may reach its peers and DNS.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: redis-ha
  namespace: bayplan
  labels: {app.kubernetes.io/name: bayplan}
spec:
  podSelector: &redis
    matchLabels: {app.kubernetes.io/component: redis}
  policyTypes: [Ingress, Egress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - key: app.kubernetes.io/component
                operator: In
                values: [ingester, scheduler, binder, jobs, dashboard, redis]
      ports: &ports
        - {protocol: TCP, port: 6379}
        - {protocol: TCP, port: 26379}
  egress:
    - to: [{podSelector: *redis}]
      ports: *ports
    - ports:
        - {protocol: UDP, port: 53}
        - {protocol: TCP, port: 53}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: redis
  namespace: bayplan
  labels: {app.kubernetes.io/name: bayplan}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {app.kubernetes.io/component: redis}
