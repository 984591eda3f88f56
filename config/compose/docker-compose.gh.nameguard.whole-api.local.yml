# Sends all of /api through nameguard. Copy it beside docker-compose.gh.nameguard.local.yml.
services:
  nameguard:
    labels:
      traefik.http.routers.nameguard.rule: PathPrefix(`/api/`)
