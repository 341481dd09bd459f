# A gang with a group object, which shows its progress: kubectl get podgroups
# The sandbox has this kind. For a cluster that lacks it: bayplan crds --pod-group | kubectl apply -f -
apiVersion: scheduling.x-k8s.io/v1alpha1
kind: PodGroup
metadata:
  name: simulate
spec:
  minMember: 3
---
apiVersion: batch/v1
kind: Job
metadata:
  name: simulate
spec:
  completions: 3
  parallelism: 3
  template:
    metadata:
      labels:
        scheduling.x-k8s.io/pod-group: simulate
      annotations:
        # The sandbox runs no containers; this tells it how long to pretend.
        sandbox.bayplan.dev/run-seconds: "2"
    spec:
      schedulerName: bayplan
      restartPolicy: Never
      containers:
        - name: simulate
          image: busybox:1.37
          command: ["sleep", "2"]
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
