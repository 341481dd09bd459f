# Moves the pod of a StatefulSet to another node of the sandbox. Apply it once db-0 runs:
#   kubectl apply -f examples/movement.yaml -l step=1
#   kubectl wait --for=create pod/db-0 && kubectl wait --for=condition=Ready pod/db-0
#   kubectl apply -f examples/movement.yaml -l step=2
#   kubectl wait --for=condition=Complete movement/db
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
  labels: {step: "1"}
spec:
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      schedulerName: bayplan
      containers:
        - name: main
          image: busybox:1.37
          command: ["sleep", "infinity"]
          resources:
            requests: {cpu: 1}
---
apiVersion: scheduling.bayplan.dev/v1alpha1
kind: Movement
metadata:
  name: db
  labels: {step: "2"}
spec:
  moves:
    - {namespace: default, pod: db-0, toNode: node-0005}
