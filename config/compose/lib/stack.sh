# shellcheck shell=bash disable=SC2016
# What the labels of Agenta's running containers tell about its stack. Nothing here changes anything.

COMPOSE=com.docker.compose

# container SERVICE [--all]: the name of the stack's running container, or nothing.
container() {
  docker ps "${@:2}" --format '{{.Names}}' --filter "label=$COMPOSE.project=$project" \
    --filter "label=$COMPOSE.service=$1" --filter "label=$COMPOSE.oneoff=False" | sed -n 1p
}

# gateway [--all]: the container of either gateway, or nothing.
gateway() {
  local which=${1:---filter=status=running}
  { container nameguard "$which" && container nameguard-b "$which"; } | sed -n 1p
}
inspect() { docker inspect --type container --format "$2" "$1"; }
label() { inspect "$1" "{{index .Config.Labels \"$2\"}}"; }
environment() { inspect "$1" '{{range .Config.Env}}{{println .}}{{end}}'; }

# variable SERVICE NAME: its value in that service's container, running or not, or nothing.
variable() {
  local name
  name=$(container "$1" --all)
  [[ -z $name ]] || environment "$name" | sed -n "s/^$2=//p"
}

find_stack() {
  local projects base
  projects=$(docker ps --filter "label=$COMPOSE.service=api" --filter label=traefik.http.routers.api.rule \
    --filter "label=$COMPOSE.project${COMPOSE_PROJECT_NAME:+=$COMPOSE_PROJECT_NAME}" \
    --format "{{.Label \"$COMPOSE.project\"}} {{.Label \"$COMPOSE.project.config_files\"}}" |
    sed -nE 's#^([^ ]+) [^,]*/docker-compose\.(gh|dev)[^/,]*\.yml(,.*)?$#\1#p' | sort -u)
  [[ $projects ]] || fail "found no running Agenta stack${COMPOSE_PROJECT_NAME:+ called $COMPOSE_PROJECT_NAME}; start it first"
  [[ $projects != *$'\n'* ]] || fail "several Agenta stacks are running; set COMPOSE_PROJECT_NAME to one of these:"$'\n'"$projects"
  project=$projects
  api=$(container api)

  base=$(label "$api" "$COMPOSE.project.config_files" | cut -d, -f1)
  [[ -e $base ]] || fail "cannot read $base, from which $project was started"
  folder=${base%/*}
  stage=$(basename "$base" .yml | cut -d. -f2-)
  # Agenta's run.sh includes every docker-compose.STAGE.*.local.yml beside its own file.
  overlays=$folder/docker-compose.$stage.nameguard
  find_network
  find_router
}

find_network() {
  for network in $(inspect "$api" '{{range $name, $_ := .NetworkSettings.Networks}}{{$name}} {{end}}'); do
    # The network's name in the Compose file. One that the stack did not make has none.
    network_key=$(docker network inspect "$network" \
      --format "{{if eq (index .Labels \"$COMPOSE.project\") \"$project\"}}{{index .Labels \"$COMPOSE.network\"}}{{end}}")
    [[ -z $network_key ]] || return 0
  done
  fail "$api is on none of its stack's own networks"
}

# The options of the API's Traefik router, as lines of a Compose file such as `entrypoints: "web"`.
find_router() {
  api_router=$(inspect "$api" '{{range $key, $value := .Config.Labels}}{{printf "%s: %q\n" $key $value}}{{end}}' |
    sed -n 's/\$/$$/g; s/^traefik\.http\.routers\.api\.//p')
  # The SSL stack's domain stays a variable, so that the gateways follow Agenta to another.
  if [[ $stage == gh.ssl && $api_router =~ Host\(\`([^\`]+)\`\) ]]; then
    export TRAEFIK_DOMAIN=${BASH_REMATCH[1]}
    api_router=${api_router/"$TRAEFIK_DOMAIN"/\$\{TRAEFIK_DOMAIN\}}
  fi
}

# The address of the stack's proxy, as a container reaches it.
public_url() {
  if [[ $(container nginx) ]]; then
    echo http://nginx
  elif [[ $(container traefik) && $api_router != *Host* ]]; then
    echo http://traefik
  else
    variable api AGENTA_API_URL
  fi
}

nginx_conf() {
  inspect "$(container nginx)" '{{range .Mounts}}{{if eq .Destination "/etc/nginx/nginx.conf"}}{{.Source}}{{end}}{{end}}'
}

points_at_gateway() { [[ $(variable "$1" AGENTA_API_INTERNAL_URL) == *//nameguard:* ]]; }

# recreate_command [OVERLAY]: the command that recreates `runner` and `services` as they were started,
# but with this overlay in place of any of ours.
recreate_command() {
  local services env_file file
  services=$(container services --all)
  env_file=$(label "$services" "$COMPOSE.project.environment_file")
  [[ -z $env_file ]] || printf 'ENV_FILE=%q ' "$env_file"
  # Compose would otherwise call the gateways orphans, and advise removing them.
  printf 'COMPOSE_IGNORE_ORPHANS=1 docker compose --project-name %q' "$project"
  [[ -z $env_file ]] || printf ' --env-file %q' "$env_file"
  while read -r file; do
    printf ' --file %q' "$file"
  done < <(label "$services" "$COMPOSE.project.config_files" | tr , '\n' | grep -vF "$overlays."; (($# == 0)) || echo "$1")
  echo ' up --detach --no-deps runner services'
}
