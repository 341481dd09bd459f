# A gang that runs here if it fits, and otherwise on a peer. The config must have `peers`.
apiVersion: batch/v1
kind: Job
metadata:
  name: roam
spec:
  managedBy: bayplan.dev/overflow
  completions: 4
  parallelism: 4
  completionMode: Indexed
  template:
    metadata:
      annotations:
        # No more than parallelism, or the Job never creates enough pods.
        bayplan.dev/gang-size: "4"
        # The sandbox runs no containers; this tells it how long to pretend.
        sandbox.bayplan.dev/run-seconds: "2"
    spec:
      schedulerName: bayplan
      restartPolicy: Never
      containers:
        - name: train
          image: busybox:1.37
          command: ["sleep", "2"]
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
