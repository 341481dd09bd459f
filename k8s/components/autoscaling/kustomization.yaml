# Scales the workers on backlog. It needs an adapter that serves the metric; docs/deployment.md is the manual.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - autoscaler.yaml

patches:
  # Otherwise each apply would undo the autoscaler's choice.
  - target: {kind: Deployment, name: scheduler}
    patch: '[{"op": "remove", "path": "/spec/replicas"}]'
