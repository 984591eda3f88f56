# The gateway and a durable Redis of its own, in front of an Agenta API that runs elsewhere:
#
#   NAMEGUARD_UPSTREAM=http://host.docker.internal:8000 docker compose up --build
#
# Keep NAMEGUARD_MODE and the other variables in a file .env here, so that every start has them.
# To add the gateway to Agenta's own Compose stack, run config/compose/nameguard instead.
name: nameguard

services:
  nameguard:
    build: .
    image: nameguard:local
    environment:
      NAMEGUARD_UPSTREAM: ${NAMEGUARD_UPSTREAM:?set it to the URL of the Agenta API}
      NAMEGUARD_REDIS: redis://redis:6379
      NAMEGUARD_MODE: ${NAMEGUARD_MODE:-}
      NAMEGUARD_LEGACY_AGENT: ${NAMEGUARD_LEGACY_AGENT:-}
    ports:
      - 127.0.0.1:8700:8700
      - 127.0.0.1:8701:8701
    extra_hosts:
      - host.docker.internal:host-gateway
    depends_on:
      redis:
        condition: service_healthy
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 15s
    restart: unless-stopped

  redis:
    image: redis:8
    # Every acknowledged write is on disk, and none is evicted.
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes:
      - redis-data:/data
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
    restart: unless-stopped

volumes:
  redis-data:
