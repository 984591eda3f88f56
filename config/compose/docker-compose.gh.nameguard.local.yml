# Adds nameguard to Agenta and sends session renames through it. No other container changes.
# Copy this file to hosting/docker-compose/oss/, then run `run.sh --recreate nameguard`.
# For the EE stack, copy it to ee/ and change the network to agenta-ee-gh-network.
services:
  nameguard:
    image: nameguard:local
    pull_policy: never
    environment:
      NAMEGUARD_UPSTREAM: http://api:8000
      NAMEGUARD_REDIS: redis://redis-durable:6381/1
      NAMEGUARD_MODE: ${NAMEGUARD_MODE:-enforce}
    networks:
      - agenta-oss-gh-network
    labels:
      # After the header path come the API's other spellings of it: a repeated /api, and an
      # encoded slash, which Traefik 3 matches undecoded.
      traefik.http.routers.nameguard.rule: PathPrefix(`/api/sessions/streams/header`) || PathPrefix(`/api/api/`) || PathPrefix(`/api/api%2`) || PathPrefix(`/api/sessions%2`) || PathPrefix(`/api/sessions/streams%2`)
      traefik.http.routers.nameguard.priority: "10000"
      traefik.http.routers.nameguard.entrypoints: web
      traefik.http.routers.nameguard.service: nameguard
      traefik.http.services.nameguard.loadbalancer.server.port: "8700"
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 15s
    restart: always
