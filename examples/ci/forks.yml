# Evaluates a fork's pull request with your key, at the one commit that a maintainer has reviewed.
# Only people with write access can start it, from the Actions tab or with:
#   gh workflow run forks.yml --ref BASE_BRANCH -f pull-request=123 -f commit=FULL_COMMIT_ID
# The fork's files are read from git's objects. They are neither checked out nor run.
name: registry for forks
on:
  workflow_dispatch:
    inputs:
      pull-request:
        description: The pull request's number
        required: true
      commit:
        description: The full id of the commit that you reviewed
        required: true
permissions:
  contents: read
  pull-requests: write
  statuses: write
concurrency: registry-fork-${{ inputs.pull-request }}
jobs:
  approved:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - id: registry
        uses: __OWNER__/__REPOSITORY__@__COMMIT__ # as in your registry.yml
        with:
          base: ${{ github.ref_name }}
          head: ${{ inputs.commit }}
          pull-request: ${{ inputs.pull-request }}
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      - name: Show the result on the reviewed commit
        if: ${{ !cancelled() && steps.registry.outputs.verdict != '' }}
        run: gh api "repos/$GITHUB_REPOSITORY/statuses/$COMMIT" -f state="$STATE" -f context="registry (approved)"
        env:
          GH_TOKEN: ${{ github.token }}
          COMMIT: ${{ inputs.commit }}
          STATE: ${{ steps.registry.outcome == 'success' && 'success' || 'failure' }}
