# Apply this on a peer, not at home. It is the account in the kubeconfig that the peer hands out.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: overflow-guest
  namespace: bayplan
automountServiceAccountToken: false
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bayplan-overflow-watcher
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [list, watch, get]
  - apiGroups: [""]
    resources: [namespaces]
    resourceNames: [kube-system] # Its UID identifies the cluster.
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bayplan-overflow-watcher
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: bayplan-overflow-watcher}
subjects:
  - {kind: ServiceAccount, name: overflow-guest, namespace: bayplan}
---
# Bind this with a RoleBinding in each namespace that takes Jobs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: bayplan-overflow-guest
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, patch, delete]
  - apiGroups: [""]
    resources: [pods]
    verbs: [list]
  - apiGroups: [""]
    resources: [secrets, configmaps, serviceaccounts] # Only to see that they exist.
    verbs: [get]
  - apiGroups: [resource.k8s.io]
    resources: [resourceclaimtemplates]
    verbs: [get]
