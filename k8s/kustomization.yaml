apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

# No `namespace:` here or in an overlay: it would move the Lease's Role out of kube-system.
resources:
  - crds.yaml  # What `bayplan crds` prints.
  - namespace.yaml
  - priority-class.yaml
  - service-accounts.yaml
  - roles.yaml
  - lease-role.yaml
  - flow-schemas.yaml
  - redis.yaml
  - network-policy.yaml
  - deployments.yaml
  - disruption-budgets.yaml

patches:
  - path: service-patch.yaml
    target: {kind: Deployment, name: ingester|scheduler|binder|jobs|dashboard}
  - path: dashboard-patch.yaml
  - path: pod-patch.yaml
    target: {kind: Deployment}

configMapGenerator:
  - name: config
    namespace: bayplan
    files: [config/config.yaml]
    # A hash would restart the pods on each edit; they reload the file instead.
    options: {disableNameSuffixHash: true}

labels:
  - pairs: {app.kubernetes.io/name: bayplan}
    includeSelectors: true

images:
  - name: bayplan
    newTag: 0.2.0
