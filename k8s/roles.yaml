# A test keeps these equal to what bayplan.kube.access asks for.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bayplan-ingester
rules:
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, services, replicationcontrollers, persistentvolumes, persistentvolumeclaims]
    verbs: [list, watch]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list, watch]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list, watch]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list, watch]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list, watch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceslices, deviceclasses]
    verbs: [list, watch]
  - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh, scheduling.godel.kubewharf.io, batch.scheduler.tencent.com]
    resources: [podgroups]
    verbs: [list, watch]
  - apiGroups: [frameworkcontroller.microsoft.com]
    resources: [frameworks]
    verbs: [list, watch]
  - apiGroups: [workload.codeflare.dev]
    resources: [schedulingspecs]
    verbs: [list, watch]
  - apiGroups: [scheduling.bayplan.dev]
    resources: [queues, reservations, movements]
    verbs: [list, watch]
  - apiGroups: [node.katalyst.kubewharf.io]
    resources: [customnoderesources]
    verbs: [list, watch]
  - apiGroups: [node.godel.kubewharf.io]
    resources: [nmnodes]
    verbs: [list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bayplan-ingester
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bayplan-ingester}
subjects:
  - {kind: ServiceAccount, name: ingester, namespace: bayplan}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bayplan-jobs
rules:
  # For Movements.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get]
  - apiGroups: [""]
    resources: [pods/eviction]
    verbs: [create]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [scheduling.bayplan.dev]
    resources: [reservations]
    verbs: [get, create, delete]
  - apiGroups: [scheduling.bayplan.dev]
    resources: [movements/status]
    verbs: [patch]
  # For the audit.
  - apiGroups: [""]
    resources: [pods, nodes, namespaces, services, replicationcontrollers, persistentvolumes, persistentvolumeclaims]
    verbs: [list]
  - apiGroups: [apps]
    resources: [replicasets, statefulsets]
    verbs: [list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list]
  - apiGroups: [scheduling.k8s.io]
    resources: [priorityclasses]
    verbs: [list]
  - apiGroups: [node.k8s.io]
    resources: [runtimeclasses]
    verbs: [list]
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  - apiGroups: [storage.k8s.io]
    resources: [storageclasses, csinodes, csidrivers, csistoragecapacities, volumeattachments]
    verbs: [list]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims, resourceslices, deviceclasses]
    verbs: [list]
  - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh, scheduling.godel.kubewharf.io, batch.scheduler.tencent.com]
    resources: [podgroups]
    verbs: [list]
  - apiGroups: [frameworkcontroller.microsoft.com]
    resources: [frameworks]
    verbs: [list]
  - apiGroups: [workload.codeflare.dev]
    resources: [schedulingspecs]
    verbs: [list]
  - apiGroups: [scheduling.bayplan.dev]
    resources: [queues, reservations, movements]
    verbs: [list]
  - apiGroups: [node.katalyst.kubewharf.io]
    resources: [customnoderesources]
    verbs: [list]
  - apiGroups: [node.godel.kubewharf.io]
    resources: [nmnodes]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bayplan-jobs
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bayplan-jobs}
subjects:
  - {kind: ServiceAccount, name: jobs, namespace: bayplan}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bayplan-binder
rules:
  - apiGroups: [""]
    resources: [pods/binding, pods/eviction]
    verbs: [create]
  - apiGroups: [""]
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
  - apiGroups: [""]
    resources: [persistentvolumes, persistentvolumeclaims]
    verbs: [get, patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims]
    verbs: [get, patch]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaims/status, resourceclaims/binding]
    verbs: [patch]
  - apiGroups: [resource.k8s.io]
    resources: [deviceclasses]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [scheduling.x-k8s.io, scheduling.volcano.sh, scheduling.godel.kubewharf.io, batch.scheduler.tencent.com]
    resources: [podgroups]
    verbs: [patch]
  - apiGroups: [frameworkcontroller.microsoft.com]
    resources: [frameworks]
    verbs: [patch]
  - apiGroups: [workload.codeflare.dev]
    resources: [schedulingspecs]
    verbs: [patch]
  - apiGroups: [scheduling.x-k8s.io, scheduling.godel.kubewharf.io]
    resources: [podgroups/status]
    verbs: [patch]
  - apiGroups: [scheduling.bayplan.dev]
    resources: [queues/status, reservations/status]
    verbs: [patch]
  - apiGroups: [scheduling.bayplan.dev]
    resources: [reservations]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bayplan-binder
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bayplan-binder}
subjects:
  - {kind: ServiceAccount, name: binder, namespace: bayplan}
