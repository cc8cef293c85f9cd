name: __NAME__
on:
  pull_request:
  merge_group:
  # A pull request can read this branch's cache, and not that of another pull request.
  push:
    branches: [__BRANCH__]
permissions:
  contents: read
  pull-requests: write
concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true
jobs:
  __NAME__:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
