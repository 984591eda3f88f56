# For a stack that sets AGENTA_API_INTERNAL_URL, where agents call the API without passing Traefik.
# All of the services container's calls to the API then cross nameguard, and fail while it is down.
# Copy it beside the main overlay, then run `run.sh --recreate services`. For the SSL stack, name
# the copy docker-compose.gh.ssl.nameguard.services.local.yml.
services:
  services:
    environment:
      AGENTA_API_INTERNAL_URL: http://nameguard:8700/api
