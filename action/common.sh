#!/usr/bin/env bash
# What the action's steps share.
set -eo pipefail

venv=$RUNNER_TEMP/registry-venv
export REGISTRY_CACHE_DIR=$FOLDER/cache

# -I keeps the checkout off the import path, where a file could stand in for a module.
python() { "$venv/bin/python" -I "$@"; }
registry() { python -m registry "$@"; }

registry_diff() {
  local more
  read -r -d '' -a more <<<"$ARGS" || true
  registry diff "$RANGE" ${CONFIG:+"--config=$CONFIG"} "${more[@]}" "$@"
}
