- id: registry-scan
  name: Scan prompts for secrets, hidden text and broken templates
  # pre-commit sets unstaged edits aside and names the files, so --all-files works too.
  entry: registry scan --prompts-only
  language: python
  require_serial: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"

- id: registry-validate
  name: Check that prompts parse and their cases render
  entry: registry validate
  language: python
  pass_filenames: false
  # A commit that only deletes a partial names no file, and can still break a prompt.
  always_run: true
  stages: [pre-commit, pre-merge-commit, manual]
  minimum_pre_commit_version: "3.2.0"

- id: registry-diff
  name: Replay cases and attacks against the default branch
  entry: registry diff
  language: python
  pass_filenames: false
  always_run: true
  stages: [pre-push, manual]
  minimum_pre_commit_version: "3.2.0"
