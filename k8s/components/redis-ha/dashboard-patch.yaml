apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboard
  namespace: bayplan
spec:
  template:
    spec:
      containers:
        - name: main
          env:
            - {name: REDIS_USER, value: reader}
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: reader-password}
