# Sends all of /api through nameguard. Copy it beside docker-compose.gh.ssl.nameguard.local.yml.
services:
  nameguard:
    labels:
      traefik.http.routers.nameguard.rule: Host(`${TRAEFIK_DOMAIN}`) && PathPrefix(`/api/`)
