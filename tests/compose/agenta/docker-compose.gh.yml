# The part of Agenta's stack that the script meets, under its service and network names.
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
      AGENTA_API_INTERNAL_URL: ${AGENTA_API_INTERNAL_URL:-}
    networks: [agenta-oss-gh-network]
    labels: [traefik.enable=false]
  runner: *caller

  # Its psql prints its arguments and its input. tests/operator runs that SQL on a real Postgres.
  postgres:
    <<: *caller
    volumes: ["./psql:/usr/local/bin/psql:ro"]

  redis-durable:
    image: redis:8
    command: redis-server --appendonly yes --port 6381
    networks: [agenta-oss-gh-network]
    labels: [traefik.enable=false]

  traefik:
    profiles: [with-traefik]
    image: traefik:2
    command:
      - --providers.docker
      - --providers.docker.constraints=Label(`com.docker.compose.project`,`${COMPOSE_PROJECT_NAME}`)
      - --entrypoints.web.address=:80
    volumes:
      - /var/run/docker.sock:/var/run/docker.sock
    networks: [agenta-oss-gh-network]

  nginx:
    profiles: [with-nginx]
    image: nginx:1
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    networks: [agenta-oss-gh-network]
    depends_on: [api]

networks:
  agenta-oss-gh-network:
