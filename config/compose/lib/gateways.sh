# shellcheck shell=bash
# Builds, tries out and starts the gateways.

# compose OVERLAY ARGUMENT...: Compose is never shown Agenta's own file, so it cannot recreate one of
# Agenta's containers. It does take them for orphans, which it must leave alone.
compose() {
  local file files=(--file "$1")
  for file in "$overlays".*.local.yml; do
    [[ $file == "$overlays.services.local.yml" ]] || files+=(--file "$file")
  done
  say "networks: {$network_key: {external: true, name: $network}}" >"$work/network.yml"
  COMPOSE_IGNORE_ORPHANS=true COMPOSE_REMOVE_ORPHANS=false docker compose --project-name "$project" \
    --project-directory "$folder" "${files[@]}" --file "$work/network.yml" "${@:2}" </dev/null
}

# quietly COMMAND...: shows its output only if it fails.
quietly() { "$@" &>"$work/output" || { cat "$work/output" >&2 && return 1; }; }

health() { inspect "$1" '{{.State.Status}} {{if .State.Health}}{{.State.Health.Status}}{{end}}' 2>/dev/null; }
is_healthy() { [[ $(health "$1") == "running healthy" ]]; }

await_health() {
  while [[ $(health "$1") == "running starting" ]]; do sleep 0.3; done
  is_healthy "$1" || { docker logs --tail 20 "$1" >&2 && return 1; }
}

# The tag follows the sources, so that a changed checkout is built and the image before it is kept.
build_image() {
  cd "$here/../.."
  image=nameguard:$(sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
  image+=-$(find Cargo.* Dockerfile src -type f | LC_ALL=C sort | xargs cat | cksum | cut -d' ' -f1)
  docker image inspect "$image" &>/dev/null || docker build --tag "$image" .
}

# Writes the settings that are about to be tried to $work/settings.
propose_settings() {
  [[ -e $settings ]] || cp "$here/nameguard.env" "$settings"
  # Gateways that were installed by hand keep the mode that they run in, whatever the file says.
  [[ $mode || -e $folder/$checked ]] || mode=$(variable nameguard NAMEGUARD_MODE)
  awk -v mode="$mode" -v heading="$(sed 1q "$here/nameguard.env")" '
    /^# The settings of both gateways/ { $0 = heading } # that of 0.2.0 says to use run.sh
    !(mode && /^NAMEGUARD_MODE=/)
    END { if (mode) print "NAMEGUARD_MODE=" mode }' "$settings" >"$work/settings"
}

# Serves with the new image and settings in a container that gets no traffic.
try_out() {
  say "Trying $image with $settings"
  overlay "$api_router" "$network_key" "$image" "$work/settings" >"$work/trial.yml"
  trial=$project-nameguard-trial-$$
  quietly compose "$work/trial.yml" run --detach --name "$trial" --label traefik.enable=false nameguard &&
    await_health "$trial" && quietly check_route "$trial" "http://$trial:8700"
}

# From here on, Agenta's run.sh also starts the gateways with what was tried.
save() {
  cat "$work/settings" >"$settings"
  cp -p "$settings" "$folder/$checked"
  overlay "$api_router" "$network_key" "$image" "$checked" >"$overlays.local.yml"
  if [[ $whole_api || -e $overlays.whole-api.local.yml ]]; then
    whole_api_overlay "$api_router" >"$overlays.whole-api.local.yml"
  fi
}

up() { quietly compose "$overlays.local.yml" up --detach "$@"; }

# start_gateways [--force-recreate]
start_gateways() {
  local service order=(nameguard nameguard-b)
  # A gateway that is down goes first, so that the one that serves is never the only one to stop.
  if is_healthy "$(container nameguard)" && ! is_healthy "$(container nameguard-b)"; then
    order=(nameguard-b nameguard)
  fi
  for service in "${order[@]}"; do
    say "Bringing up $service"
    up "$@" "$service"
    await_health "$(container "$service" --all)" || fail "$service did not become healthy, so the roll has stopped"
  done
}
