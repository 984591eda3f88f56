# Sends all of /api through nameguard. Copy it beside docker-compose.gh.nameguard.local.yml.
services:
  nameguard: &gateway
    # A router of its own: Traefik drops one that two containers define differently, as in a roll.
    labels:
      traefik.http.routers.nameguard-whole-api.rule: PathPrefix(`/api/`)
      traefik.http.routers.nameguard-whole-api.priority: "10000"
      traefik.http.routers.nameguard-whole-api.entrypoints: web
      traefik.http.routers.nameguard-whole-api.service: nameguard
  nameguard-b: *gateway
