# A cache that Bayplan rebuilds, so it has no disk, no replica and no disruption budget.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
  namespace: bayplan
spec:
  replicas: 1
  strategy: {type: Recreate} # Two behind one Service would split the services between them.
  selector:
    matchLabels: {app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: {app.kubernetes.io/component: redis}
    spec:
      serviceAccountName: redis
      containers:
        - name: main
          image: redis:8.2-alpine
          command: [redis-server]
          # Protected mode refuses remote clients if the Secret's password is empty.
          args: [
            --port, "6379", --requirepass, $(REDISCLI_AUTH), --protected-mode, "yes",
            --save, "", --appendonly, "no", --maxmemory-policy, noeviction,
          ]
          env:
            - name: REDISCLI_AUTH # redis-cli reads it too.
              valueFrom:
                secretKeyRef: {name: redis, key: password}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            exec:
              command: [redis-cli, -e, -p, "6379", ping]
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            exec:
              command: [redis-cli, -e, -p, "6379", ping]
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: redis
  namespace: bayplan
spec:
  selector: {app.kubernetes.io/component: redis}
  ports:
    - {name: redis, port: 6379, targetPort: redis}
