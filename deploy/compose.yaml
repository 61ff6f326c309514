# One world on one Linux machine. Run ./prepare.sh first: docs/compose.md has the steps.
#
# The containers share the machine's network, so the gateway sees players' own addresses and no
# proxy handles their packets. Only port 4433, UDP and TCP, listens beyond loopback.
name: zoneweave

# Each role mounts only the folders of its own keys. Folders are mounted rather than files, because
# a mounted file would not show a key that is replaced by a rename.
x-keys:
  - &internal-keys
    type: bind
    source: ./keys/internal
    target: /keys/internal
    read_only: true
    bind: {create_host_path: false}
  - &gateway-keys {<<: *internal-keys, source: ./keys/gateway, target: /keys/own}
  - &console-keys {<<: *internal-keys, source: ./keys/console, target: /keys/own}

x-server: &server
  image: ${IMAGE:-zoneweave}
  network_mode: host
  user: ${KEYS_OWNER:?set KEYS_OWNER in .env to the UID:GID that owns ./keys}
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # A stopping node needs time to save and move its zones. It exits as soon as it is done.
  stop_grace_period: 5m
  logging: {driver: local}
  depends_on:
    redis: {condition: service_healthy}
  volumes: [*internal-keys]
  environment:
    ZONEWEAVE_REDIS: redis://:${REDIS_PASSWORD:?set REDIS_PASSWORD in .env}@127.0.0.1:6379
    ZONEWEAVE_CA: /keys/internal/ca.crt
    ZONEWEAVE_INTERNAL_CERT: /keys/internal/internal.crt
    ZONEWEAVE_INTERNAL_KEY: /keys/internal/internal.key
    ZONEWEAVE_KEYS: /keys/own
  # Any other ZONEWEAVE_* or OTEL_* variable.
  env_file: [.env]

services:
  # There are two nodes so that one can carry the world while the other is replaced.
  zone-a:
    <<: *server
    command: [zone, --http=127.0.0.1:9101]
  zone-b:
    <<: *server
    command: [zone, --http=127.0.0.1:9102]
  gateway:
    <<: *server
    command: [gateway, "--listen=[::]:4433", --http=127.0.0.1:9103]
    volumes: [*internal-keys, *gateway-keys]
  console:
    <<: *server
    command: [console, --listen=127.0.0.1:4434, --http=127.0.0.1:9104]
    volumes: [*internal-keys, *console-keys]

  redis:
    image: docker.io/library/redis:7.2
    network_mode: host
    user: redis
    read_only: true
    cap_drop: [ALL]
    security_opt: ["no-new-privileges:true"]
    restart: unless-stopped
    logging: {driver: local}
    volumes: ["world:/data"]
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD}
    command:
      - redis-server
      - --bind
      - 127.0.0.1
      - --requirepass
      - ${REDIS_PASSWORD}
      - --appendonly
      - "yes"
      - --appendfsync
      - always
      - --maxmemory-policy
      - noeviction
    healthcheck:
      test: [CMD, redis-cli, -e, ping]
      interval: 2s
      start_period: 10m

volumes:
  world:
