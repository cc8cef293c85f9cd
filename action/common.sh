#!/usr/bin/env bash
# What the action's steps share.
set -eo pipefail

venv=$RUNNER_TEMP/registry-venv
export REGISTRY_CACHE_DIR=$FOLDER/cache

# setup-python's builds find libpython through this variable, and it sets it only for the whole job.
interpreter=${PYTHON:-$(readlink -f "$venv/bin/python")}
export LD_LIBRARY_PATH=${interpreter%/*}/../lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}

# -I keeps the checkout off the import path, where a file could stand in for a module.
python() { "$venv/bin/python" -I "$@"; }
registry() { python -m registry "$@"; }

registry_diff() {
  local more
  read -r -d '' -a more <<<"$ARGS" || true
  registry diff "$RANGE" ${CONFIG:+"--config=$CONFIG"} "${more[@]}" "$@"
}
