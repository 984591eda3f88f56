# Adds nameguard to Agenta's SSL stack and sends session renames through it. No other container
# changes. Copy this file to hosting/docker-compose/oss/, then run
# `run.sh --ssl --recreate nameguard`.
services:
  nameguard:
    image: nameguard:local
    pull_policy: never
    environment:
      NAMEGUARD_UPSTREAM: http://api:8000
      NAMEGUARD_REDIS: redis://redis-durable:6381/1
      NAMEGUARD_MODE: ${NAMEGUARD_MODE:-enforce}
    networks:
      - agenta-gh-ssl-network
    labels:
      # After the header path come the API's other spellings of it: a repeated /api, and an
      # encoded slash, which Traefik 3 matches undecoded.
      traefik.http.routers.nameguard.rule: Host(`${TRAEFIK_DOMAIN}`) && (PathPrefix(`/api/sessions/streams/header`) || PathPrefix(`/api/api/`) || PathPrefix(`/api/api%2`) || PathPrefix(`/api/sessions%2`) || PathPrefix(`/api/sessions/streams%2`))
      traefik.http.routers.nameguard.priority: "10000"
      traefik.http.routers.nameguard.entrypoints: web,web-secure
      traefik.http.routers.nameguard.tls: "true"
      traefik.http.routers.nameguard.tls.certresolver: myResolver
      traefik.http.routers.nameguard.service: nameguard
      traefik.http.services.nameguard.loadbalancer.server.port: "8700"
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 15s
    restart: always
