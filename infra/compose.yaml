# Three servers and any number of workers. Passwords start with a letter and have only letters and digits.
#
#   export NATS_PASSWORD=p$(openssl rand -hex 16) NATS_ROUTE_PASSWORD=p$(openssl rand -hex 16)
#   docker compose -f infra/compose.yaml up -d --build --scale worker=5

name: spillway

x-server: &server
  image: nats:2.15.1-alpine
  command: [nats-server, --config, /etc/spillway/cluster.conf, --http_port, '8222']
  restart: unless-stopped
  healthcheck:
    test: [CMD, wget, -q, -O, /dev/null, 'http://127.0.0.1:8222/healthz']
    interval: 5s
    start_period: 60s

x-server-environment: &server-environment
  NATS_LISTEN: 0.0.0.0:4222
  NATS_CLUSTER_LISTEN: 0.0.0.0:6222
  NATS_STORE: /data
  NATS_PASSWORD: ${NATS_PASSWORD:?Set it to a password for workers and clients}
  NATS_ROUTE_PASSWORD: ${NATS_ROUTE_PASSWORD:?Set it to a password for the servers}
  NATS_ROUTES: >-
    ["nats://route:${NATS_ROUTE_PASSWORD}@nats-1:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-2:6222",
    "nats://route:${NATS_ROUTE_PASSWORD}@nats-3:6222"]

services:
  nats-1:
    <<: *server
    environment: { <<: *server-environment, NATS_NAME: nats-1 }
    volumes: ['./nats:/etc/spillway:ro', 'nats-1:/data']
    ports: ['127.0.0.1:4222:4222']
  nats-2:
    <<: *server
    environment: { <<: *server-environment, NATS_NAME: nats-2 }
    volumes: ['./nats:/etc/spillway:ro', 'nats-2:/data']
  nats-3:
    <<: *server
    environment: { <<: *server-environment, NATS_NAME: nats-3 }
    volumes: ['./nats:/etc/spillway:ro', 'nats-3:/data']

  worker:
    build: { context: .., dockerfile: infra/Dockerfile }
    environment:
      SPILLWAY_NATS: nats://spillway:${NATS_PASSWORD}@nats-1:4222,nats://nats-2:4222,nats://nats-3:4222
    depends_on:
      nats-1: { condition: service_healthy }
      nats-2: { condition: service_healthy }
      nats-3: { condition: service_healthy }
    healthcheck:
      test: [CMD, node, -e, "fetch('http://127.0.0.1:7746/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
      interval: 10s
      timeout: 5s
      start_period: 30s
    deploy: { replicas: 3 }
    restart: unless-stopped
    # 25 s for running handlers, and up to 10 s to hand back the runs.
    stop_grace_period: 40s

volumes:
  nats-1:
  nats-2:
  nats-3:
