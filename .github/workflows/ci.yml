name: CI
on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
permissions:
  contents: read
jobs:
  check:
    # Debian packages Chromium and its driver; Ubuntu offers only a snap.
    runs-on: ubuntu-latest
    container: python:${{ matrix.python }}-bookworm
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        python: ["3.11", "3.15"]
    steps:
      - uses: actions/checkout@v6
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: ~/.cache/huggingface
          key: SmolLM2-360M-Instruct
      - run: |
          git config --system --add safe.directory '*'
          .ci/run
  other-systems:
    # The commit hook and the command line run on developers' own machines.
    runs-on: ${{ matrix.system }}
    timeout-minutes: 20
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: python -m pip install --quiet . hypothesis pytest pytest-xdist
      - run: >-
          python -m pytest --numprocesses auto
          tests/scan/test_command.py tests/cli/test_browsing.py tests/engine/test_verdicts.py
        env:
          PYTHONUTF8: "1"
