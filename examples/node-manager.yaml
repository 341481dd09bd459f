# A machine that has only a node manager, and a pod for it. The node manager writes the NMNode in a real cluster.
apiVersion: node.godel.kubewharf.io/v1alpha1
kind: NMNode
metadata:
  name: yarn-0
status:
  resourceCapacity: {cpu: "32", memory: 128Gi}
  resourceAllocatable: {cpu: "30", memory: 120Gi}
  nodeCondition:
    - {type: Ready, status: "True"}
---
apiVersion: v1
kind: Pod
metadata:
  name: executor
  annotations:
    godel.bytedance.com/pod-launcher: node-manager
spec:
  schedulerName: bayplan
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        requests: {cpu: "8", memory: 32Gi}
