# A machine with two NUMA nodes, and three pods. The Node and its CustomNodeResource stand in for a kubelet and
# Katalyst's agent, so use them only in the sandbox. docs/numa.md has the commands.
apiVersion: v1
kind: Node
metadata:
  name: numa-0
status:
  allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
  capacity: {cpu: "16", memory: 64Gi, pods: "110"}
---
apiVersion: node.katalyst.kubewharf.io/v1alpha1
kind: CustomNodeResource
metadata:
  name: numa-0
  labels: {example: agent}
status:
  resources:
    allocatable:
      resource.katalyst.kubewharf.io/reclaimed_millicpu: "6000"
      resource.katalyst.kubewharf.io/reclaimed_memory: 20Gi
  topologyPolicy: NumericContainerLevel
  topologyZone:
    - type: Socket
      name: "0"
      children:
        - {type: Numa, name: "0", resources: {allocatable: {cpu: "8", memory: 32Gi}}}
        - {type: Numa, name: "1", resources: {allocatable: {cpu: "8", memory: 32Gi}}}
---
# Gets a NUMA node to itself.
apiVersion: v1
kind: Pod
metadata:
  name: database
  annotations:
    katalyst.kubewharf.io/qos_level: dedicated_cores
    katalyst.kubewharf.io/memory_enhancement: '{"numa_binding": "true", "numa_exclusive": "true"}'
spec:
  schedulerName: bayplan
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        limits: {cpu: "6", memory: 24Gi}
---
# Gets a part of the other.
apiVersion: v1
kind: Pod
metadata:
  name: cache
  annotations:
    katalyst.kubewharf.io/qos_level: dedicated_cores
    katalyst.kubewharf.io/memory_enhancement: '{"numa_binding": "true", "numa_exclusive": "false"}'
spec:
  schedulerName: bayplan
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        limits: {cpu: "2", memory: 8Gi}
---
# Runs on what the others request but do not use.
apiVersion: v1
kind: Pod
metadata:
  name: scavenger
  annotations:
    katalyst.kubewharf.io/qos_level: reclaimed_cores
spec:
  schedulerName: bayplan
  containers:
    - name: main
      image: registry.k8s.io/pause:3.10
      resources:
        limits:
          resource.katalyst.kubewharf.io/reclaimed_millicpu: "4000"
          resource.katalyst.kubewharf.io/reclaimed_memory: 8Gi
