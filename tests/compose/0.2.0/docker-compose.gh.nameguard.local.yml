# Adds two gateways to Agenta and sends session renames through them. No other container
# changes. Copy this file and nameguard.env to hosting/docker-compose/oss/, as docs/rollout.md says.
services:
  nameguard: &gateway
    image: nameguard:local
    pull_policy: never
    env_file: nameguard.env
    networks:
      agenta-oss-gh-network:
        aliases: [nameguard]
    labels:
      # After the header path come the API's other spellings of it: a repeated /api, and an
      # encoded slash, which Traefik 3 matches undecoded.
      traefik.http.routers.nameguard-renames.rule: PathPrefix(`/api/sessions/streams/header`) || PathPrefix(`/api/api/`) || PathPrefix(`/api/api%2`) || PathPrefix(`/api/sessions%2`) || PathPrefix(`/api/sessions/streams%2`)
      traefik.http.routers.nameguard-renames.priority: "10000"
      traefik.http.routers.nameguard-renames.entrypoints: web
      traefik.http.routers.nameguard-renames.service: nameguard
      traefik.http.services.nameguard.loadbalancer.server.port: "8700"
    read_only: true
    cap_drop: [ALL]
    # The shutdown delay, the grace time of 10 s, and room to spare.
    stop_grace_period: 25s
    restart: always

  # Compose stops all of a service's replicas at once, so the second gateway is a service too.
  nameguard-b: *gateway

  # Traefik drops a container's routers with the container. This one only sleeps, and holds a router
  # that answers 502 to what may be an agent's rename while no gateway is up. A person's rename does
  # not match, and goes on to the API. Agenta's stack has this image already.
  nameguard-fallback:
    image: redis:8
    init: true
    entrypoint: [sleep, infinity]
    user: "65534"
    tmpfs: [/data]
    networks:
      - agenta-oss-gh-network
    labels:
      traefik.http.routers.nameguard-fallback.rule: (PathPrefix(`/api/sessions/streams/header`) || PathPrefix(`/api/api/sessions/streams/header`)) && (Query(`name_source`, `automatic`) || (Method(`POST`) && !Query(`name_source`, `manual`)))
      traefik.http.routers.nameguard-fallback.priority: "9000"
      traefik.http.routers.nameguard-fallback.entrypoints: web
      traefik.http.routers.nameguard-fallback.service: nameguard-fallback
      traefik.http.services.nameguard-fallback.loadbalancer.server.port: "8700"
    read_only: true
    cap_drop: [ALL]
    restart: always
