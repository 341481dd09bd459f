# Bayplan on a throwaway cluster. docs/deployment.md is the manual.
name: bayplan

x-container: &container
  restart: unless-stopped
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-environment: &environment
  BAYPLAN_REDIS_URL: redis://redis:6379
  BAYPLAN_CONFIG: /etc/bayplan/config.yaml
  BAYPLAN_LISTEN: 0.0.0.0:8080

# The directory, since a mounted file goes stale when an editor replaces it.
x-config: &config ./k8s/config:/etc/bayplan:ro

x-service: &service
  <<: *container
  build: .
  init: true
  tmpfs: [/tmp]
  stop_grace_period: 30s
  environment: *environment
  volumes: [*config]
  depends_on:
    redis: {condition: service_healthy}
  healthcheck:
    test:
      - CMD
      - python
      - -c
      # An empty ProxyHandler, since Docker may hand the host's proxy to every container.
      - import urllib.request as u; u.build_opener(u.ProxyHandler({})).open("http://127.0.0.1:8080/readyz")
    interval: 5s
    timeout: 5s
    start_period: 2m

x-api-client: &api-client
  <<: *service
  environment:
    <<: *environment
    BAYPLAN_KUBECONFIG: /var/lib/bayplan/kubeconfig
  volumes: [*config, "sandbox:/var/lib/bayplan:ro"]
  depends_on:
    redis: {condition: service_healthy}
    # Each start of the sandbox is a new cluster with new credentials.
    sandbox: {condition: service_healthy, restart: true}

services:
  redis:
    <<: *container
    image: redis:8.2-alpine
    user: redis
    # No password, so never publish this port.
    command: >-
      redis-server --bind 0.0.0.0 --port 6379 --protected-mode no
      --save "" --appendonly no --maxmemory-policy noeviction
    healthcheck:
      test: [CMD, redis-cli, -e, -p, "6379", ping]
      interval: 2s
      timeout: 2s
      retries: 10

  sandbox:
    <<: *container
    build: {context: ., target: sandbox}
    init: true
    tmpfs: [/tmp]
    command: [sandbox, --no-services, --host, sandbox, --port, "6443", --directory, /var/lib/bayplan]
    environment:
      KUBECONFIG: /var/lib/bayplan/kubeconfig
      KUBECACHEDIR: /tmp/kubectl
    volumes: ["sandbox:/var/lib/bayplan"]
    ports: ["127.0.0.1:${BAYPLAN_SANDBOX_PORT:-16443}:6443"]
    healthcheck:
      # The kubeconfig is written once the cluster works.
      test: [CMD, test, -s, /var/lib/bayplan/kubeconfig]
      interval: 2s
      timeout: 2s
      start_period: 2m

  ingester:
    <<: *api-client
    command: [ingester]

  scheduler:
    <<: *service
    command: [scheduler]
    deploy: {replicas: 2}

  binder:
    <<: *api-client
    command: [binder]

  jobs:
    <<: *api-client
    command: [jobs]

  dashboard:
    <<: *service
    command: [dashboard, --listen, "0.0.0.0:8080"]
    # It has no login, so keep it on loopback.
    ports: ["127.0.0.1:${BAYPLAN_DASHBOARD_PORT:-8470}:8080"]

volumes:
  sandbox:
