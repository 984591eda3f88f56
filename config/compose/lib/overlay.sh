# shellcheck shell=bash disable=SC2016
# Prints the Compose files that add the gateways to Agenta's stack.

# After the header path come the API's other spellings of it: a repeated /api, and an encoded slash,
# which Traefik 3 matches undecoded.
RENAMES='PathPrefix(`/api/sessions/streams/header`) || PathPrefix(`/api/api/`) || PathPrefix(`/api/api%2`) || PathPrefix(`/api/sessions%2`) || PathPrefix(`/api/sessions/streams%2`)'
MAYBE_AUTOMATIC='(PathPrefix(`/api/sessions/streams/header`) || PathPrefix(`/api/api/sessions/streams/header`)) && (Query(`name_source`, `automatic`) || (Method(`POST`) && !Query(`name_source`, `manual`)))'
# Above the routers of 0.2.0, which do not retry.
PRIORITY=10001

# router API_ROUTER SERVICE PRIORITY RULE: the labels of a router that takes part of the API's traffic.
# It has the API's entry points, TLS and middlewares, so it lets in nobody whom they keep out.
router() {
  local api_rule middlewares options
  api_rule=$(sed -nE 's/^rule: "(.*)"$/\1/p' <<<"$1")
  middlewares=$(sed -nE 's/^middlewares: "(.+)"$/\1,/p' <<<"$1")
  options=$(
    printf 'rule: "(%s) && (%s)"\nservice: %s\npriority: "%s"\n' "$api_rule" "$4" "$2" "$3"
    printf 'middlewares: "%snameguard-retry"\n' "$middlewares"
    sed -E '/^(rule|service|priority|middlewares):/d' <<<"$1"
  )
  # On a busy host Traefik can be slow to learn that a gateway has gone. It then tries the other, but
  # only with a request of which it has sent nothing.
  echo '      traefik.http.middlewares.nameguard-retry.retry.attempts: "8"'
  # Traefik drops a router that two containers define differently, as an old and a new gateway would
  # during a roll. So each definition has a name of its own.
  awk -v name="$2-$(cksum <<<"$options" | cut -d' ' -f1)" '{ print "      traefik.http.routers." name "." $0 }' <<<"$options"
}

# overlay API_ROUTER NETWORK IMAGE SETTINGS
overlay() {
  cat <<END
# Written by nameguard's script, which replaces it on every roll. The settings are in nameguard.env.
services:
  nameguard: &gateway
    image: $3
    pull_policy: never
    # A copy of the last nameguard.env that passed its trial, so that run.sh never meets a typo.
    env_file: $4
    networks:
      $2:
        aliases: [nameguard]
    labels:
$(router "$1" nameguard "$PRIORITY" "$RENAMES")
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
    networks: [$2]
    labels:
$(router "$1" nameguard-fallback 9000 "$MAYBE_AUTOMATIC")
      traefik.http.services.nameguard-fallback.loadbalancer.server.port: "8700"
    read_only: true
    cap_drop: [ALL]
    restart: always
END
}

# whole_api_overlay API_ROUTER
whole_api_overlay() {
  cat <<END
# Sends all of /api through the gateways. To stop that, delete this file and run \`nameguard roll\`.
services:
  nameguard: &gateway
    labels:
$(router "$1" nameguard "$PRIORITY" 'PathPrefix(`/api/`)')
  nameguard-b: *gateway
END
}
