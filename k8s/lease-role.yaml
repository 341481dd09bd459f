# In kube-system, so that every installation on the cluster competes for the same Lease.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: bayplan-binder
  namespace: kube-system
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [bayplan-binder]
    verbs: [get, create, update] # The binder creates it with PUT, so the name limits `create` too.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: bayplan-binder
  namespace: kube-system
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: bayplan-binder}
subjects:
  - {kind: ServiceAccount, name: binder, namespace: bayplan}
