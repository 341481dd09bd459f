# Three Redis servers and three Sentinels, with TLS and ACL users. docs/redis-ha.md is the manual.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component

resources:
  - stateful-set.yaml
  - services.yaml
  - policies.yaml

patches:
  - patch: "{$patch: delete, apiVersion: apps/v1, kind: Deployment, metadata: {name: redis, namespace: bayplan}}"
  - patch: "{$patch: delete, apiVersion: v1, kind: Service, metadata: {name: redis, namespace: bayplan}}"
  - path: client-patch.yaml
    target: {kind: Deployment, name: ingester|scheduler|binder|jobs|dashboard}
  - path: dashboard-patch.yaml

configMapGenerator:
  - name: redis
    namespace: bayplan
    files:
      - files/start.sh
      - files/cli.sh
      - files/common.conf
      - files/server.conf
      - files/server.acl
      - files/sentinel.conf
      - files/sentinel.acl
