# What differs between the services. The two patch files add what they share.
# Anti-affinity is only preferred, so that a cluster of one node can run and upgrade them.
# There are no CPU limits: a throttled leader would miss its renewals.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ingester
  namespace: bayplan
spec:
  replicas: 2 # One stands by.
  selector:
    matchLabels: {app.kubernetes.io/component: ingester}
  template:
    metadata:
      labels: {app.kubernetes.io/component: ingester}
    spec:
      serviceAccountName: ingester
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/component: ingester}
      containers:
        - name: main
          args: [ingester]
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: scheduler
  namespace: bayplan
spec:
  replicas: 2
  selector:
    matchLabels: {app.kubernetes.io/component: scheduler}
  template:
    metadata:
      labels: {app.kubernetes.io/component: scheduler}
    spec:
      serviceAccountName: scheduler
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/component: scheduler}
      containers:
        - name: main
          args: [scheduler]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: binder
  namespace: bayplan
spec:
  replicas: 2 # One stands by.
  selector:
    matchLabels: {app.kubernetes.io/component: binder}
  template:
    metadata:
      labels: {app.kubernetes.io/component: binder}
    spec:
      serviceAccountName: binder
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {app.kubernetes.io/component: binder}
      containers:
        - name: main
          args: [binder]
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: jobs
  namespace: bayplan
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: jobs}
  template:
    metadata:
      labels: {app.kubernetes.io/component: jobs}
    spec:
      serviceAccountName: jobs
      containers:
        - name: main
          args: [jobs]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: scratch, mountPath: /tmp} # Its processes share their metrics through files.
      volumes:
        - name: scratch
          emptyDir: {medium: Memory, sizeLimit: 64Mi}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dashboard
  namespace: bayplan
spec:
  replicas: 1
  selector:
    matchLabels: {app.kubernetes.io/component: dashboard}
  template:
    metadata:
      labels: {app.kubernetes.io/component: dashboard}
    spec:
      serviceAccountName: dashboard
      containers:
        - name: main
          # It has no login, so only `kubectl port-forward` may reach it, whatever the network plugin enforces.
          args: [dashboard, --listen, "127.0.0.1:8080"]
          resources:
            requests: {cpu: 100m, memory: 512Mi}
            limits: {memory: 2Gi}
