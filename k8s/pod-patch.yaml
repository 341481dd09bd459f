# What every pod shares, Redis included.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: each-deployment
spec:
  template:
    spec:
      schedulerName: default-scheduler # Bayplan cannot place itself.
      priorityClassName: bayplan-critical
      enableServiceLinks: false
      nodeSelector: {kubernetes.io/os: linux}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: main
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
