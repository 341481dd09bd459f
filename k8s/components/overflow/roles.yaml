apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bayplan-overflow
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, get, create, patch, delete]
  - apiGroups: [batch]
    resources: [jobs/status]
    verbs: [patch]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system] # Its UID identifies the cluster.
    verbs: [get]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [get]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bayplan-overflow
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bayplan-overflow}
subjects:
  - {kind: ServiceAccount, name: jobs, namespace: bayplan}
