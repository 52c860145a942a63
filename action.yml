name: dsh-test
description: Tests whether a DeepSeek Harness plugin works for its users and leaves cleanly.
branding:
  icon: check-circle
  color: blue

inputs:
  plugin:
    description: A directory, a tarball, an exact npm spec or a Git spec with a full commit. By default the scenario's, or the workspace.
    default: ''
  dsh-version:
    description: The host, as an exact version, a dist-tag or pypi:VERSION. By default the scenario's, or the newest that the plugin declares.
    default: ''
  config:
    description: The scenario. By default dsh-testkit.yaml or .yml in the workspace, or else in the plugin's directory.
    default: ''
  output:
    description: An empty or absent directory for the reports. By default a new one under .dsh-testkit.
    default: ''
  artifact-name:
    description: The name of the uploaded reports. By default one that no other job has.
    default: ''
  artifact-retention-days:
    description: How many days GitHub keeps the artifact.
    default: '14'
  args:
    description: Further flags, split at white space. Quotes have no effect.
    default: ''
  args-json:
    description: Further flags, as a JSON array of strings.
    default: '[]'
  publish-junit-check:
    description: Whether to publish junit.xml as a check. The job then needs write permission for checks.
    default: 'false'
  check-name:
    description: The name of that check. By default it names the plugin and the host, and differs within a matrix.
    default: ''
  server-command:
    description: An MCP server to gate, as a command line or a URL. With no plugin, dsh-version or config, only the gate runs.
    default: ''
  snapshot-file:
    description: The server's contract.
    default: mcp-contract.snapshot.json
  mode:
    description: What the gate runs, as check, snapshot or both.
    default: both
  fail-on:
    description: The mildest change of contract that fails, as breaking, dangerous, minor or info.
    default: breaking
  lint-fail-on:
    description: The mildest lint finding that fails, as error, warn or never.
    default: error
  waive:
    description: Findings of the check to let pass, one on each line, as RULE:TOOL=REASON.
    default: ''
  sarif-file:
    description: Where to write the findings of the gate's check as SARIF.
    default: ''
  comment:
    description: Whether to keep the gate's summary in one comment on the pull request. The job then needs write permission for those.
    default: 'false'
  github-token:
    description: The token for that comment. By default the job's own.
    default: ''

outputs:
  exit-code:
    description: 0 passed, 1 failed, 2 invalid input, 3 infrastructure, 4 unsupported, 5 flaky.
    value: ${{ steps.run.outputs.exit-code || steps.plan.outputs.exit-code || steps.plan.outcome == 'skipped' && steps.gate.outputs.exit-code || '3' }}
  contract-exit-code:
    description: The gate's own. 0 passed, 1 failed, 2 it could not be checked. Empty without server-command.
    value: ${{ steps.gate.outputs.exit-code }}
  report:
    description: The absolute path of report.json. Empty if nothing was run.
    value: ${{ steps.run.outputs.report }}
  output:
    description: The directory of the reports.
    value: ${{ steps.plan.outputs.output }}
  artifact-name:
    description: The name of the artifact.
    value: ${{ steps.plan.outputs.artifact-name }}
  artifact-id:
    description: The id of the artifact.
    value: ${{ steps.upload.outputs.artifact-id }}
  artifact-url:
    description: Where to download the artifact.
    value: ${{ steps.upload.outputs.artifact-url }}
  artifact-digest:
    description: The SHA-256 digest of the artifact.
    value: ${{ steps.upload.outputs.artifact-digest }}

# No expression may appear in a `run` line: values reach commands through `env`.
runs:
  using: composite
  steps:
    - id: binary
      name: Find dsh-test
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/action-binary" find

    - id: restore-binary
      name: Restore dsh-test
      if: steps.binary.outputs.build-key
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.binary.outputs.path }}
        key: ${{ steps.binary.outputs.build-key }}

    - id: build
      name: Build dsh-test
      if: steps.binary.outputs.build-key && steps.restore-binary.outputs.cache-hit != 'true'
      shell: bash
      run: bash "$GITHUB_ACTION_PATH/scripts/action-binary" build

    - id: save-binary
      name: Cache dsh-test
      if: steps.build.outcome == 'success'
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.binary.outputs.path }}
        key: ${{ steps.binary.outputs.build-key }}

    - id: plan
      name: Check the inputs
      if: inputs.server-command == '' || inputs.plugin || inputs.dsh-version || inputs.config
      shell: bash
      env:
        DSH_TEST: ${{ steps.binary.outputs.path }}
        DSH_TEST_MATRIX: ${{ toJSON(matrix) }}
        INPUT_PLUGIN: ${{ inputs.plugin }}
        INPUT_DSH_VERSION: ${{ inputs.dsh-version }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_OUTPUT: ${{ inputs.output }}
        INPUT_ARTIFACT_NAME: ${{ inputs.artifact-name }}
        INPUT_ARTIFACT_RETENTION_DAYS: ${{ inputs.artifact-retention-days }}
        INPUT_ARGS: ${{ inputs.args }}
        INPUT_ARGS_JSON: ${{ inputs.args-json }}
        INPUT_PUBLISH_JUNIT_CHECK: ${{ inputs.publish-junit-check }}
        INPUT_CHECK_NAME: ${{ inputs.check-name }}
      run: exec "$DSH_TEST" action plan

    - id: restore-host
      name: Restore the host
      if: steps.plan.outputs.cache-prefix
      uses: actions/cache/restore@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.plan.outputs.cache-paths }}
        key: ${{ steps.plan.outputs.cache-prefix }}
        restore-keys: ${{ steps.plan.outputs.cache-prefix }}

    - id: load-host
      name: Load the host
      if: steps.restore-host.outputs.cache-matched-key
      shell: bash
      env:
        DSH_TEST: ${{ steps.binary.outputs.path }}
        DSH_TEST_PLAN: ${{ steps.plan.outputs.plan }}
      run: exec "$DSH_TEST" action load-host

    # Its exit code is the verdict, so it fails the job. The steps below run all the same.
    - id: run
      name: Test the plugin
      if: steps.plan.outputs.plan
      shell: bash
      env:
        DSH_TEST: ${{ steps.binary.outputs.path }}
        DSH_TEST_PLAN: ${{ steps.plan.outputs.plan }}
      run: exec "$DSH_TEST" action run

    - id: upload
      name: Upload the reports
      if: always() && steps.plan.outputs.directory
      uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
      with:
        name: ${{ steps.plan.outputs.artifact-name }}
        path: ${{ steps.plan.outputs.directory }}
        retention-days: ${{ inputs.artifact-retention-days }}
        include-hidden-files: true

    - id: check
      name: Publish the check
      if: ${{ !cancelled() && inputs.publish-junit-check == 'true' && steps.run.outputs.report }}
      uses: mikepenz/action-junit-report@d9f48fc87bc235f7e214acf696ca5abc0a986f16 # v6.4.2
      with:
        report_paths: ${{ steps.plan.outputs.directory }}/junit.xml
        check_name: ${{ steps.plan.outputs.check-name }}
        job_summary: false
        require_tests: true

    - id: export-host
      name: Export the host
      if: ${{ !cancelled() && steps.run.outputs.built-host }}
      shell: bash
      env:
        DSH_TEST: ${{ steps.binary.outputs.path }}
        DSH_TEST_PLAN: ${{ steps.plan.outputs.plan }}
        DSH_TEST_BUILT_HOST: ${{ steps.run.outputs.built-host }}
      run: exec "$DSH_TEST" action save-host

    - id: save-host
      name: Cache the host
      if: ${{ !cancelled() && steps.export-host.outputs.key }}
      uses: actions/cache/save@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
      with:
        path: ${{ steps.plan.outputs.cache-paths }}
        key: ${{ steps.export-host.outputs.key }}

    - id: gate
      name: Gate the MCP contract
      if: ${{ !cancelled() && inputs.server-command && steps.binary.outputs.path }}
      shell: bash
      env:
        DSH_TEST: ${{ steps.binary.outputs.path }}
        INPUT_SERVER_COMMAND: ${{ inputs.server-command }}
        INPUT_SNAPSHOT_FILE: ${{ inputs.snapshot-file }}
        INPUT_MODE: ${{ inputs.mode }}
        INPUT_FAIL_ON: ${{ inputs.fail-on }}
        INPUT_LINT_FAIL_ON: ${{ inputs.lint-fail-on }}
        INPUT_WAIVE: ${{ inputs.waive }}
        INPUT_SARIF_FILE: ${{ inputs.sarif-file }}
      run: exec "$DSH_TEST" action gate

    - id: comment
      name: Comment on the pull request
      if: ${{ !cancelled() && inputs.comment == 'true' && steps.gate.outputs.summary }}
      shell: bash
      env:
        DSH_TEST: ${{ steps.binary.outputs.path }}
        DSH_TEST_MATRIX: ${{ toJSON(matrix) }}
        DSH_TEST_SUMMARY: ${{ steps.gate.outputs.summary }}
        INPUT_SNAPSHOT_FILE: ${{ inputs.snapshot-file }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token || github.token }}
      run: exec "$DSH_TEST" action comment
