# What the jobs service needs at home once the config has `peers`. docs/overflow.md is the manual.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - roles.yaml

patches:
  - path: jobs-patch.yaml
