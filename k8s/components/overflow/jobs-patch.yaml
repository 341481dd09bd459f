apiVersion: apps/v1
kind: Deployment
metadata:
  name: jobs
  namespace: bayplan
spec:
  template:
    spec:
      containers:
        - name: main
          resources: # Each lane holds the state of one cluster.
            requests: {cpu: 250m, memory: 1Gi}
            limits: {memory: 4Gi}
          volumeMounts:
            - {name: peers, mountPath: /etc/bayplan-peers, readOnly: true}
      volumes:
        - name: peers
          secret: {secretName: peers} # The peers' kubeconfigs and Redis passwords.
