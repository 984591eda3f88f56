# shellcheck shell=bash
# Proves that renames cross the gateways, and says what to change in Agenta where they do not.

# check_route CONTAINER URL: do renames that are sent to this address cross a gateway?
check_route() { docker exec "$1" nameguard check --public-url "$2"; }

advise_on_nginx() {
  if grep -qs nameguard "$(nginx_conf)"; then
    say "$(nginx_conf) has the snippet. See that its resolver is right, restart nginx, and run this script again:"
  else
    say "nginx does not send renames to them yet. Run these commands, and then this script again:"
    printf "  sed -i.before-nameguard '/^ *server_name .*;/r %s' %q\n" "${here%/*}/nginx/nameguard.conf" "$(nginx_conf)"
  fi
  say "  docker restart $(container nginx)"
}

prove_public_route() {
  # Traefik takes a moment to notice a container.
  local url deadline=$((SECONDS + 8))
  url=$(public_url)
  until check_route "$(gateway)" "$url" &>"$work/report"; do
    if ((SECONDS >= deadline)); then
      grep ^FAIL "$work/report" >&2 || cat "$work/report" >&2
      say "error: the gateways are up, but $url does not lead to them." >&2
      [[ -z $(container nginx) ]] || advise_on_nginx >&2
      exit 1
    fi
    sleep 0.5
  done
  cat "$work/report"
}

# Its file can be ahead of what it runs, or behind.
nginx_uses_gateways() {
  [[ $(container nginx) ]] || return 1
  grep -qs nameguard "$(nginx_conf)" || check_route "$(gateway)" "$(public_url)" &>/dev/null
}

# Agents take the public route unless `services` names another.
agents_are_guarded() {
  local url
  url=$(variable services AGENTA_API_INTERNAL_URL)
  if points_at_gateway services; then
    points_at_gateway runner
  else
    [[ -z $url ]] || check_route "$(gateway)" "$url" &>/dev/null
  fi
}

prove_agents_route() {
  agents_are_guarded ||
    fail "the gateways are up, but agents bypass them unless both \`services\` and \`runner\` point at them." \
      "These commands recreate those two containers, which ends the runs in progress. Then run this script again:" \
      "  cp $(printf '%q %q' "$here/services.yml" "$overlays.services.local.yml")" \
      "  $(recreate_command "$overlays.services.local.yml")"
}
