#!/usr/bin/env bash
# Shows the report everywhere. Nothing here changes the check's result.
# shellcheck source=action/common.sh
source "$GITHUB_ACTION_PATH/action/common.sh"

run=$FOLDER/report/run.json
# `registry report` exits with the run's status, which the last step passes on.
render() { registry report "$run" --format "$@" || true; }

render terminal
render github
render html --output "$FOLDER/report/report.html"
render junit --output "$FOLDER/report/junit.xml"
render sarif --output "$FOLDER/report/report.sarif"

if [[ $COMMENT != true ]]; then
  render markdown >>"$GITHUB_STEP_SUMMARY"
elif ! registry comment "$run" --if-changed ${PULL_REQUEST:+"--pr=$PULL_REQUEST"}; then
  echo "::warning title=registry::The comment was not posted. This step's log says why."
fi
