# The part of Agenta's stack that the overlays meet, under its service and network names.
name: nameguard-test-agenta

services:
  api:
    extends: { file: "${NAMEGUARD}/tests/compose/api.yml", service: api }
    networks: [agenta-oss-gh-network]
    labels:
      traefik.http.routers.api.rule: PathPrefix(`/api/`)
      traefik.http.routers.api.entrypoints: web
      traefik.http.services.api.loadbalancer.server.port: "8000"

  services: &caller
    image: nameguard-test-tools
    init: true
    command: [sleep, infinity]
    environment:
      AGENTA_API_INTERNAL_URL: http://api:8000/api
    networks: [agenta-oss-gh-network]
    labels: [traefik.enable=false]
  runner: *caller

  redis-durable:
    image: redis:8
    command: redis-server --appendonly yes --port 6381
    networks: [agenta-oss-gh-network]
    labels: [traefik.enable=false]

  traefik:
    image: traefik:2
    command:
      - --providers.docker
      - --providers.docker.constraints=Label(`com.docker.compose.project`,`nameguard-test-agenta`)
      - --entrypoints.web.address=:80
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
    networks: [agenta-oss-gh-network]
    ports:
      - 127.0.0.1::80

networks:
  agenta-oss-gh-network:
