#!/usr/bin/env bash
# Fetches BASE, HEAD and their history back to the merge base. Nothing is checked out.
set -eo pipefail

# Messages are fixed text, so that nothing from the event becomes part of a workflow command.
fail() {
  echo "::error title=registry::$1"
  exit 2
}
is_commit() { [[ $1 =~ ^[0-9a-f]{40}([0-9a-f]{24})?$ ]]; }
is_shallow() { [[ $(git rev-parse --is-shallow-repository) == true ]]; }
fetch() {
  git fetch --quiet --no-tags --no-recurse-submodules "$@" origin "${wanted[@]}" ||
    fail "git cannot fetch base and head. Leave persist-credentials on, or check out with fetch-depth: 0."
}
# A common ancestor is not enough: where history is cut above it, a nearer one may be missing.
has_merge_base() {
  git merge-base "$base_ref" "$HEAD" >/dev/null 2>&1 || return 1
  is_shallow || return 0
  ! grep -qFf "$(git rev-parse --git-path shallow)" < <(git rev-list "$base_ref...$HEAD")
}

git rev-parse --git-dir >/dev/null 2>&1 || fail "There is no repository here. Run actions/checkout first."
is_commit "$HEAD" || fail "The input 'head' must be a full commit id."
if is_commit "$BASE"; then
  base_ref=$BASE
  wanted=("$BASE")
else
  git check-ref-format "refs/heads/$BASE" || fail "The input 'base' must be a branch or a full commit id."
  base_ref=origin/$BASE
  wanted=("+refs/heads/$BASE:refs/remotes/$base_ref")
fi

if [[ -n $PULL_REQUEST || $GITHUB_EVENT_NAME == pull_request_target ]]; then
  [[ $ARGS != *--allow-code* && $ARGS != *--trust-head* ]] ||
    fail "This run has secrets and may be of a fork, so it refuses --allow-code and --trust-head."
fi
if [[ -n $PULL_REQUEST ]]; then
  [[ $PULL_REQUEST =~ ^[0-9]+$ ]] || fail "The input 'pull-request' must be a number."
  wanted+=("+refs/pull/$PULL_REQUEST/head:refs/registry/approved")
else
  wanted+=("$HEAD")
fi

if is_shallow; then
  fetch --depth=50
elif [[ -n $PULL_REQUEST ]] || ! has_merge_base; then
  fetch
fi
if [[ -n $PULL_REQUEST && $(git rev-parse refs/registry/approved) != "$HEAD" ]]; then
  fail "That is not the pull request's newest commit. Review the newest, and approve that one."
fi
for deeper in --deepen=500 --unshallow; do
  if is_shallow && ! has_merge_base; then fetch "$deeper"; fi
done

name=registry-$(printf '%s\n' "$CONFIG" "$ARGS" | git hash-object --stdin | cut -c1-8)
mkdir -p "$RUNNER_TEMP/$name/"{cache,report}
{
  echo "range=$base_ref..$HEAD"
  echo "name=$name"
  echo "warm=$WARM"
  echo "folder=$RUNNER_TEMP/$name"
} >>"$GITHUB_OUTPUT"
