apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: redis
  namespace: bayplan
  labels: {app.kubernetes.io/name: bayplan}
spec:
  replicas: 3 # sentinel.conf, the Services and the clients' URL name each one.
  serviceName: redis
  podManagementPolicy: Parallel
  minReadySeconds: 10 # So that the Sentinels have seen a restarted pod before the next one goes.
  selector:
    matchLabels: &labels {app.kubernetes.io/name: bayplan, app.kubernetes.io/component: redis}
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: redis
      schedulerName: default-scheduler
      priorityClassName: bayplan-critical
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      affinity:
        podAntiAffinity: # Two on one node would be a majority lost at once.
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: *labels}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: server
          image: &image redis:8.2-alpine
          command: [sh, /etc/redis/start.sh]
          args: [server]
          env: &env
            - name: POD_NAME
              valueFrom:
                fieldRef: {fieldPath: metadata.name}
            - {name: HOST, value: $(POD_NAME).bayplan.svc}
            - name: BAYPLAN_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: password}
            - name: READER_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: reader-password}
            - name: PEER_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: peer-password}
          ports:
            - {name: server, containerPort: 6379}
          readinessProbe: # Ready means replicating, so that a drain waits until there is a successor again.
            exec:
              command:
                - sh
                - -c
                - sh /etc/redis/cli.sh -p 6379 info replication | grep -Eq 'master_link_status:up|state=online'
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            exec:
              command: [sh, /etc/redis/cli.sh, -p, "6379", info, server] # PING fails while a replica loads.
            timeoutSeconds: 5
            failureThreshold: 6
          resources: # A replica holds two copies while it syncs.
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
          securityContext: &confined
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts: &mounts
            - {name: files, mountPath: /etc/redis, readOnly: true}
            - {name: tls, mountPath: /etc/redis-tls, readOnly: true}
            - {name: scratch, mountPath: /data}
        - name: sentinel
          image: *image
          command: [sh, /etc/redis/start.sh]
          args: [sentinel, --sentinel]
          env: *env
          ports:
            - {name: sentinel, containerPort: 26379}
          readinessProbe:
            exec: &ping
              command: [sh, /etc/redis/cli.sh, -p, "26379", ping]
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            exec: *ping
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            requests: {cpu: 50m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext: *confined
          volumeMounts: *mounts
      volumes:
        - name: files
          configMap: {name: redis}
        - name: tls
          secret: {secretName: redis-tls}
        - name: scratch # Redis rewrites its config, which holds a password.
          emptyDir: {medium: Memory, sizeLimit: 16Mi}
