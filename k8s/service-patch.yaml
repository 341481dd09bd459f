# What the services share.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: each-service
spec:
  template:
    metadata:
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8080"}
    spec:
      containers:
        - name: main
          image: bayplan
          env:
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: password}
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - {name: BAYPLAN_REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
            - {name: BAYPLAN_REDIS_WAIT, value: "100"} # Less than the startup probe allows.
            - {name: BAYPLAN_CONFIG, value: /etc/bayplan/config.yaml}
            - {name: BAYPLAN_LISTEN, value: "[$(POD_IP)]:8080"} # Suits IPv4 and IPv6 clusters alike.
          ports:
            - {name: http, containerPort: 8080}
          startupProbe: # The port opens once Redis and the permissions have been checked.
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          volumeMounts:
            - {name: config, mountPath: /etc/bayplan, readOnly: true} # A subPath would never be updated.
      volumes:
        - name: config
          configMap: {name: config}
