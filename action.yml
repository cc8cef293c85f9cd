name: registry
description: Say what a prompt change broke, how sure that is, and which line did it.
branding:
  icon: git-pull-request
  color: blue

inputs:
  config:
    description: The registry.toml to use. Each one has a comment and a cache of its own.
    default: ""
  args:
    description: More arguments for `registry diff`, split at white space. No shell reads them.
    default: ""
  extras:
    description: Extras to install when a prompt changed, such as `ci,local`. Empty for none.
    default: ci
  comment:
    description: Whether to comment on the pull request. The job summary is written either way.
    default: "true"
  token:
    description: The token that comments.
    default: ${{ github.token }}
  python-version:
    description: The Python that runs registry. The job's own Python is left alone.
    default: "3.12"
  base:
    description: A branch or a full commit id. By default the event's base, else the default branch.
    default: ""
  head:
    description: A full commit id. By default the event's head.
    default: ""
  pull-request:
    description: For an approved run of a fork, its number. `head` must be its newest commit.
    default: ""
  warm-cache:
    description: On a push to the default branch, cache its answers for pull requests, and compare nothing.
    default: "false"

outputs:
  verdict:
    description: pass, block, inconclusive or error.
    value: ${{ steps.diff.outputs.verdict }}
  report:
    description: The folder with run.json, report.html, junit.xml and report.sarif.
    value: ${{ steps.prepare.outputs.folder }}/report

# Every value reaches a script as a variable, never as text in its source.
runs:
  using: composite
  steps:
    - id: prepare
      name: Fetch the history that the merge base needs
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/prepare.sh"
      env:
        BASE: ${{ inputs.base || github.event.merge_group.base_sha || github.base_ref || github.event.repository.default_branch }}
        HEAD: ${{ inputs.head || github.event.pull_request.head.sha || github.sha }}
        PULL_REQUEST: ${{ inputs.pull-request }}
        WARM: ${{ inputs.warm-cache == 'true' && github.event_name == 'push' && github.ref_name == github.event.repository.default_branch && 'true' }}
        CONFIG: ${{ inputs.config }}
        ARGS: ${{ inputs.args }}

    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false

    - id: install
      name: Install registry
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        EXTRAS: ${{ inputs.extras }}
        RANGE: ${{ steps.prepare.outputs.range }}
        WARM: ${{ steps.prepare.outputs.warm }}
        FOLDER: ${{ steps.prepare.outputs.folder }}
        CONFIG: ${{ inputs.config }}
        ARGS: ${{ inputs.args }}

    - id: restore
      name: Restore the answers of earlier runs
      if: steps.install.outputs.changed == 'true'
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.prepare.outputs.folder }}/cache
        key: ${{ steps.prepare.outputs.name }}-${{ inputs.pull-request || github.event.pull_request.number }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          ${{ steps.prepare.outputs.name }}-${{ inputs.pull-request || github.event.pull_request.number }}-
          ${{ steps.prepare.outputs.name }}-

    - id: diff
      name: Compare base and head
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/diff.sh"
      env:
        RANGE: ${{ steps.prepare.outputs.range }}
        WARM: ${{ steps.prepare.outputs.warm }}
        FOLDER: ${{ steps.prepare.outputs.folder }}
        CONFIG: ${{ inputs.config }}
        ARGS: ${{ inputs.args }}

    # Also when the run is cancelled: its answers are paid for.
    - name: Keep the answers
      if: always() && steps.restore.outputs.cache-primary-key != ''
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.prepare.outputs.folder }}/cache
        key: ${{ steps.restore.outputs.cache-primary-key }}

    - name: Annotate, summarise and comment
      if: steps.prepare.outputs.warm != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/action/publish.sh"
      env:
        FOLDER: ${{ steps.prepare.outputs.folder }}
        COMMENT: ${{ inputs.comment }}
        PULL_REQUEST: ${{ inputs.pull-request }}
        GITHUB_TOKEN: ${{ inputs.token }}

    # This version of upload-artifact refuses Enterprise Server and Gitea.
    - name: Upload the report
      if: steps.prepare.outputs.warm != 'true' && (steps.install.outputs.changed == 'true' || steps.diff.outputs.verdict != 'pass')
      continue-on-error: true
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.prepare.outputs.name }}
        path: ${{ steps.prepare.outputs.folder }}/report
        overwrite: true

    - name: Exit with the verdict
      shell: bash
      run: exit "$STATUS"
      env:
        STATUS: ${{ steps.diff.outputs.status }}
