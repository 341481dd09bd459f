# A batch job of eight pods, four at a time.
apiVersion: batch/v1
kind: Job
metadata:
  name: crunch
spec:
  completions: 8
  parallelism: 4
  template:
    metadata:
      annotations:
        # The sandbox runs no containers; this tells it how long to pretend.
        sandbox.bayplan.dev/run-seconds: "2"
    spec:
      schedulerName: bayplan
      restartPolicy: Never
      containers:
        - name: crunch
          image: busybox:1.37
          command: ["sleep", "2"]
          resources:
            requests:
              cpu: "1"
              memory: 1Gi
