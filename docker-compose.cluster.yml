# Laid over docker-compose.yml, this aims Bayplan at your own cluster. docs/deployment.md is the manual.

x-environment: &environment
  BAYPLAN_REDIS_URL: redis://:${BAYPLAN_REDIS_PASSWORD:?set it to a random hex string}@redis:6379

x-api-client: &api-client
  # A kubeconfig is readable only by its owner.
  user: ${BAYPLAN_USER:?set it to the UID:GID that owns the kubeconfig}
  environment:
    <<: *environment
    BAYPLAN_KUBECONFIG: /run/kubeconfig
  volumes: !override
    - ./k8s/config:/etc/bayplan:ro
    - type: bind
      source: ${BAYPLAN_KUBECONFIG:?set it to the path of a self-contained kubeconfig}
      target: /run/kubeconfig
      read_only: true
      bind: {create_host_path: false}
  depends_on: !override
    redis: {condition: service_healthy}

services:
  redis:
    # Whoever can write to Redis can steer real pods, and users of the host can reach a container's address.
    command: >-
      redis-server --bind 0.0.0.0 --port 6379 --requirepass "${BAYPLAN_REDIS_PASSWORD:-}"
      --save "" --appendonly no --maxmemory-policy noeviction
    environment:
      REDISCLI_AUTH: ${BAYPLAN_REDIS_PASSWORD:-}
  sandbox:
    profiles: [unused]
  ingester: *api-client
  scheduler:
    environment: *environment
  binder: *api-client
  jobs: *api-client
  dashboard:
    environment: *environment
