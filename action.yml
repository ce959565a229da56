name: mirrorplan check
description: Fail a pull request whose manifests need an image that the cache registry lacks
branding:
  icon: package
  color: blue
inputs:
  paths:
    description: Files and folders to scan, one a line. The default is `paths` in the config.
    default: ""
  config:
    description: The config's path in the repository. For a fork, the base branch's copy is used.
    default: mirrors.toml
  baseline:
    description: Fail only on what the pull request adds to its base branch.
    default: "false"
  args:
    description: Further flags for `mirrorplan check`, separated by blanks.
    default: ""
  binary:
    description: A mirrorplan that is already installed. The default builds this action's version, and caches it.
    default: ""
runs:
  using: composite
  steps:
    - id: source
      if: inputs.binary == ''
      shell: bash
      run: |
        cd "$GITHUB_ACTION_PATH"
        echo "hash=$(find Cargo.lock Cargo.toml src data -type f | sort | xargs cat | git hash-object --stdin)" >>"$GITHUB_OUTPUT"
    - id: cache
      if: inputs.binary == ''
      uses: actions/cache/restore@v4
      with:
        path: ${{ runner.temp }}/mirrorplan
        key: mirrorplan-${{ runner.os }}-${{ runner.arch }}-${{ steps.source.outputs.hash }}
    # Built from its own folder, so that cargo reads no setting of the repository that is checked.
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cd "$GITHUB_ACTION_PATH" && cargo install --locked --path . --root "$RUNNER_TEMP/mirrorplan"
    - if: inputs.binary == '' && steps.cache.outputs.cache-hit != 'true'
      uses: actions/cache/save@v4
      with:
        path: ${{ runner.temp }}/mirrorplan
        key: ${{ steps.cache.outputs.cache-primary-key }}
    - shell: bash
      env:
        MIRRORPLAN: ${{ inputs.binary || format('{0}/mirrorplan/bin/mirrorplan', runner.temp) }}
        PATHS: ${{ inputs.paths }}
        CONFIG: ${{ inputs.config }}
        BASELINE: ${{ inputs.baseline }}
        ARGS: ${{ inputs.args }}
        BASE_SHA: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        IS_FORK: ${{ github.event.pull_request != null && github.event.pull_request.head.repo.full_name != github.repository }}
      run: bash "$GITHUB_ACTION_PATH/integrations/github/check.sh"
