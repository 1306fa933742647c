# docker compose up                        one server with a volume, on port 8000
# docker compose --profile replicas up     also two replicas on Valkey behind a proxy, on 8080
# docker compose --profile cluster up      also a server whose jobs run on Dask, on 8001
#
# Ports are published on loopback only, which is why these servers may run without keys.

x-environment: &environment
  PCASERVE_NO_AUTH: "true"
  PCASERVE_API_KEYS: ${PCASERVE_API_KEYS:-}
  PCASERVE_ALLOWED_HOSTS: pcaserve,proxy,replica-1,replica-2,jobs

x-server: &server
  build: .
  restart: unless-stopped
  stop_grace_period: 40s
  cap_drop: [ALL]

x-replica: &replica
  <<: *server
  profiles: [replicas]
  environment:
    <<: *environment
    PCASERVE_STORE: redis://valkey:6379
  depends_on:
    valkey:
      condition: service_healthy

x-cluster: &cluster
  <<: *server
  profiles: [cluster]
  build:
    context: .
    args:
      EXTRAS: "[cluster]"

services:
  pcaserve:
    <<: *server
    environment: *environment
    ports: ["127.0.0.1:8000:8000"]
    volumes: ["models:/var/lib/pcaserve"]

  replica-1: *replica
  replica-2: *replica

  valkey:
    profiles: [replicas]
    image: valkey/valkey:8.1.3-alpine
    restart: unless-stopped
    command: valkey-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes: ["valkey:/data"]
    healthcheck:
      test: ["CMD-SHELL", "valkey-cli ping | grep PONG"]
      interval: 2s

  proxy:
    profiles: [replicas]
    image: nginx:1.28.0-alpine
    restart: unless-stopped
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["./deploy/nginx.conf:/etc/nginx/conf.d/default.conf:ro"]
    depends_on: [replica-1, replica-2]

  jobs:
    <<: *cluster
    environment:
      <<: *environment
      PCASERVE_DASK: tcp://scheduler:8786
      PCASERVE_DATA_ROOT: /data
    ports: ["127.0.0.1:8001:8000"]
    volumes: ["models:/var/lib/pcaserve", "${DATA_FOLDER:-./service/pcaserve/examples}:/data:ro"]
    depends_on: [scheduler]

  scheduler:
    <<: *cluster
    command: dask scheduler --no-dashboard
    healthcheck:
      disable: true

  worker:
    <<: *cluster
    command: dask worker tcp://scheduler:8786 --no-dashboard
    volumes: ["${DATA_FOLDER:-./service/pcaserve/examples}:/data:ro"]
    healthcheck:
      disable: true
    deploy:
      replicas: 2

volumes:
  models:
  valkey:
