#!/usr/bin/env bash
# Installs the light base, and the extras only when the change has something to evaluate.
# shellcheck source=action/common.sh
source "$GITHUB_ACTION_PATH/action/common.sh"

install() { python -m pip install --quiet --disable-pip-version-check "$1"; }

if [[ ! -x $venv/bin/registry ]]; then
  "$PYTHON" -I -m venv "$venv"
  install "$GITHUB_ACTION_PATH"
fi

# A plan that fails may only lack an extra. The real run says what is wrong.
if [[ $WARM != true ]] && registry_diff --plan --format json --output "$FOLDER/plan.json" 2>/dev/null &&
  python -c 'import json, sys; sys.exit(bool(json.load(sys.stdin)["jobs"]))' <"$FOLDER/plan.json"; then
  echo "changed=false" >>"$GITHUB_OUTPUT"
else
  if [[ -n $EXTRAS ]]; then install "${GITHUB_ACTION_PATH%/}[$EXTRAS]"; fi
  echo "changed=true" >>"$GITHUB_OUTPUT"
fi
