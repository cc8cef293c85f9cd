#!/usr/bin/env bash
# Runs the comparison. This step does not fail with the verdict, so that the later ones run.
# shellcheck source=action/common.sh
source "$GITHUB_ACTION_PATH/action/common.sh"

if [[ $WARM == true ]]; then
  # Of diff's arguments, these two change what is sent.
  [[ $ARGS =~ --model[=\ ]+([^[:space:]]+) ]] && model=${BASH_REMATCH[1]}
  [[ $ARGS == *--allow-code* ]] && code=--allow-code
  # A failing case is no news here, and an outage only leaves the cache colder.
  registry test --warm-cache ${CONFIG:+"--config=$CONFIG"} ${model:+"--model=$model"} ${code:+"$code"} ||
    [[ $? == 1 ]] || echo "::warning title=registry::The cache was not warmed. This step's log says why."
  printf 'status=0\nverdict=\n' >>"$GITHUB_OUTPUT"
  exit 0
fi

run=$FOLDER/report/run.json
rm -f "$run"
status=0
registry_diff --format json --output "$run" 2>&1 | tee "$FOLDER/diff.log" || status=$?

# Without a report, the comment would go on showing the last commit's verdict.
if [[ ! -s $run ]]; then
  status=2
  python "$GITHUB_ACTION_PATH/action/error_report.py" "$RANGE" "$CONFIG" <"$FOLDER/diff.log" >"$run"
fi

verdict=$(python -c 'import json, sys; print(json.load(sys.stdin.buffer)["verdict"])' <"$run")
printf 'status=%s\nverdict=%s\n' "$status" "$verdict" >>"$GITHUB_OUTPUT"
