#!/usr/bin/env bash
# Stands in for Agenta's run.sh: it finds the overlays by name, and recreates each service in turn
# without waiting for its health. Other arguments go to Compose.
set -euo pipefail
shopt -s nullglob
cd "$(dirname "$0")"
compose=(docker compose --env-file agenta.env)
for file in docker-compose.gh{,.*.local}.yml; do
  compose+=(--file "$file")
done

[[ $1 == --recreate ]] || exec "${compose[@]}" "$@"
while (($#)); do
  "${compose[@]}" up --detach --no-deps --force-recreate "$2"
  shift 2
done
