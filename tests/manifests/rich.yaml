# One of everything that the API server or a controller adds to. It has no mistakes, and kubectl takes it.
apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: usual}
value: 10
globalDefault: true
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {name: polite}
value: 1000
preemptionPolicy: Never
---
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata: {name: boxed}
handler: boxed
overhead:
  podFixed: {cpu: 250m, memory: 120Mi}
scheduling:
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: [{key: boxed, operator: Exists}]
---
apiVersion: v1
kind: LimitRange
metadata: {name: modest, namespace: shop}
spec:
  limits:
    - type: Container
      max: {cpu: 4}
      defaultRequest: {memory: 64Mi}
---
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: fast
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: disks.example.com
volumeBindingMode: WaitForFirstConsumer
---
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata: {name: two-gpus}
spec:
  spec:
    devices:
      requests:
        - name: gpus
          exactly: {deviceClassName: gpu, count: 2}
---
apiVersion: v1
kind: Secret
metadata: {name: password}
stringData: {password: hunter2}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web, namespace: shop}
spec:
  replicas: 3
  selector:
    matchLabels: &web {app: web, tier: front}
  template:
    metadata:
      labels: *web
    spec:
      schedulerName: bayplan
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: topology.kubernetes.io/zone
          whenUnsatisfiable: DoNotSchedule
          labelSelector: {matchLabels: {app: web}}
          matchLabelKeys: [tier, absent]
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector: {matchLabels: {team: shop}}
              matchLabelKeys: [app]
              mismatchLabelKeys: [tier]
      initContainers:
        - name: proxy
          image: proxy:2
          restartPolicy: Always
          resources:
            limits: {cpu: 0.5}
      containers:
        - name: web
          image: web
          env: [{name: PASSWORD, value: hunter2}]
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db}
spec:
  replicas: 2
  ordinals: {start: 1}
  podManagementPolicy: Parallel
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      schedulerName: bayplan
      priorityClassName: polite
      hostNetwork: true
      tolerations: [{key: node.kubernetes.io/unreachable, operator: Exists}]
      containers:
        - name: db
          image: db:17
          ports: [{containerPort: 5432}]
          resources:
            requests: {cpu: 1}
            limits: {cpu: 2, memory: 1Gi}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  parallelism: 5
  completions: 4
  completionMode: Indexed
  template:
    metadata:
      annotations: {bayplan.dev/gang-size: "4"}
    spec:
      schedulerName: bayplan
      restartPolicy: Never
      runtimeClassName: boxed
      containers:
        - name: train
          image: train:1
          resources:
            limits: {nvidia.com/gpu: 1}
---
apiVersion: v1
kind: ReplicationController
metadata: {name: old}
spec:
  template:
    metadata:
      labels: {app: old}
    spec:
      schedulerName: bayplan
      containers: [{name: old, image: old}]
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: agent}
spec:
  selector:
    matchLabels: {app: agent}
  template:
    metadata:
      labels: {app: agent}
    spec:
      schedulerName: bayplan
      priorityClassName: system-node-critical
      hostNetwork: true
      nodeSelector: {kubernetes.io/os: linux}
      containers: [{name: agent, image: agent}]
---
apiVersion: v1
kind: Pod
metadata: {name: notebook}
spec:
  schedulerName: bayplan
  resources:
    limits: {cpu: 4, memory: 2Gi}
  resourceClaims: [{name: gpus, resourceClaimTemplateName: two-gpus}]
  containers:
    - name: notebook
      image: notebook:3
      resources:
        requests: {cpu: 1500m}
    - name: helper
      image: helper:3
  volumes:
    - name: scratch
      ephemeral:
        volumeClaimTemplate:
          spec:
            accessModes: [ReadWriteOnce]
            resources:
              requests: {storage: 1Gi}
