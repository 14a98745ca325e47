name: collect-stats
description: Reports an IREE build's compile times and module sizes, and gates pull requests on them.

inputs:
  suite:
    description: A suite file, or a built-in suite's name, for the action to build.
  build-dir:
    description: In place of a suite, the folder of your own build.
  build-command:
    description: Bash commands that make build-dir, run with collect-stats on PATH.
  compiler-version:
    description: The release of iree-base-compiler to install, such as 3.14.0. A suite needs it.
  thresholds:
    description: A file of thresholds for the comparison with the base.
  budgets:
    description: A file of budgets, checked on every run.
  execute:
    description: Whether to run each module, for its outputs and its latency.
    default: "false"
  fail-on-regression:
    description: Whether a regression fails the job.
    default: "true"
  fail-on-missing:
    description: Whether the job fails if a module of the base is gone.
    default: "false"
  name:
    description: Names the artifact and the comment. By default, the workflow's file and the job.

outputs:
  report:
    description: The path of the JSON report.
    value: ${{ steps.measure.outputs.report }}

runs:
  using: composite
  steps:
    - id: prepare
      name: Check the inputs and the checkout
      shell: bash
      env:
        NAME: ${{ inputs.name }}
        SUITE: ${{ inputs.suite }}
        BUILD_DIR: ${{ inputs.build-dir }}
        BUILD_COMMAND: ${{ inputs.build-command }}
        COMPILER_VERSION: ${{ inputs.compiler-version }}
        FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}
        FAIL_ON_MISSING: ${{ inputs.fail-on-missing }}
        EXECUTE: ${{ inputs.execute }}
      run: bash "$GITHUB_ACTION_PATH/prepare.sh"

    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.12"
        update-environment: false

    - name: Install collect-stats
      shell: bash
      env:
        STATS_DIR: ${{ steps.prepare.outputs.folder }}
        STATS_PYTHON: ${{ steps.python.outputs.python-path }}
        SUITE: ${{ inputs.suite }}
        COMPILER_VERSION: ${{ inputs.compiler-version }}
        EXECUTE: ${{ inputs.execute }}
      run: bash "$GITHUB_ACTION_PATH/install.sh"

    - id: measure
      name: Build and collect
      shell: bash
      env:
        STATS_DIR: ${{ steps.prepare.outputs.folder }}
        SUITE: ${{ inputs.suite }}
        BUILD_DIR: ${{ inputs.build-dir }}
        BUILD_COMMAND: ${{ inputs.build-command }}
        EXECUTE: ${{ inputs.execute }}
      run: bash "$GITHUB_ACTION_PATH/measure.sh"

    - uses: actions/upload-artifact@v6
      with:
        name: ${{ steps.prepare.outputs.artifact }}
        path: ${{ steps.prepare.outputs.folder }}/new
        if-no-files-found: error

    - id: stored
      name: Fetch the base's report
      if: github.event_name == 'pull_request'
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        STATS_DIR: ${{ steps.prepare.outputs.folder }}
        NAME: ${{ steps.prepare.outputs.name }}
        BASE: ${{ steps.prepare.outputs.base }}
      run: bash "$GITHUB_ACTION_PATH/fetch-base.sh"

    - name: Do without a stored report
      if: steps.stored.outputs.found == 'false'
      shell: bash
      env:
        STATS_DIR: ${{ steps.prepare.outputs.folder }}
        BASE: ${{ steps.prepare.outputs.base }}
        BRANCH_HAS_REPORTS: ${{ steps.stored.outputs.branch-has-reports }}
        SUITE: ${{ inputs.suite }}
        EXECUTE: ${{ inputs.execute }}
      run: bash "$GITHUB_ACTION_PATH/missing-base.sh"

    - name: Gate
      shell: bash
      env:
        STATS_DIR: ${{ steps.prepare.outputs.folder }}
        THRESHOLDS: ${{ inputs.thresholds }}
        BUDGETS: ${{ inputs.budgets }}
        FAIL_ON_REGRESSION: ${{ inputs.fail-on-regression }}
        FAIL_ON_MISSING: ${{ inputs.fail-on-missing }}
      run: bash "$GITHUB_ACTION_PATH/gate.sh"

    - name: Write the summary and the comment
      if: ${{ !cancelled() }}
      shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        STATS_DIR: ${{ steps.prepare.outputs.folder }}
        NAME: ${{ steps.prepare.outputs.name }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: bash "$GITHUB_ACTION_PATH/publish.sh"
