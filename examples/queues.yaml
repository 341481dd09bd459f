# Two teams under one cap, and a Job in one of them. See them with `kubectl get bpq` or `bayplan queues`.
apiVersion: scheduling.bayplan.dev/v1alpha1
kind: Queue
metadata:
  name: research
spec:
  # For both teams together. Its guarantee is the sum of theirs.
  limit: {cpu: 16, memory: 64Gi}
---
apiVersion: scheduling.bayplan.dev/v1alpha1
kind: Queue
metadata:
  name: vision
spec:
  parent: research
  # Beyond the guarantees it gets three parts to the one of speech.
  weight: 3
  # Lent out while idle, and taken back when needed.
  guaranteed: {cpu: 8, memory: 32Gi}
  maxHeadStart: 10m
---
apiVersion: scheduling.bayplan.dev/v1alpha1
kind: Queue
metadata:
  name: speech
spec:
  parent: research
  guaranteed: {cpu: 4, memory: 16Gi}
  limit: {cpu: 6, nvidia.com/gpu: 0}
  # Who may submit.
  namespaces: [default]
---
# Three of its pods run at a time, one on borrowed room. The others wait for quota.
apiVersion: batch/v1
kind: Job
metadata:
  name: transcribe
spec:
  completions: 5
  parallelism: 5
  template:
    metadata:
      labels:
        bayplan.dev/queue: speech
      annotations:
        # The sandbox runs no containers; this tells it how long to pretend.
        sandbox.bayplan.dev/run-seconds: "60"
    spec:
      schedulerName: bayplan
      restartPolicy: Never
      containers:
        - name: transcribe
          image: busybox:1.37
          command: ["sleep", "60"]
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
