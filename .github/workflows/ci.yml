name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  # The oldest Rust that Cargo.toml allows. A newer Clippy would bring new warnings.
  RUSTUP_TOOLCHAIN: '1.95'

jobs:
  scripts:
    name: ${{ matrix.script }}
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        script: [lint, test, check-packages]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          # Cargo cannot install from a shallow repository.
          fetch-depth: 0
      - uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with:
          node-version: 24
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - run: rustup target add x86_64-pc-windows-msvc aarch64-apple-darwin
        if: matrix.script == 'lint'
      - name: Allow the embedded sandbox
        if: matrix.script == 'test'
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Install actionlint
        if: matrix.script == 'lint'
        run: |
          go install github.com/rhysd/actionlint/cmd/actionlint@v1.7.12
          echo "$(go env GOPATH)/bin" >>"$GITHUB_PATH"
      - uses: actions/cache@55cc8345863c7cc4c66a329aec7e433d2d1c52a9 # v6.1.0
        with:
          path: |
            ~/.cargo/registry
            target/debug
            target/release
          key: cargo-${{ matrix.script }}-${{ env.RUSTUP_TOOLCHAIN }}-${{ hashFiles('Cargo.lock') }}
      - name: Run the script
        env:
          SCRIPT: ${{ matrix.script }}
        run: |
          if [[ $SCRIPT == test ]]; then set -- -- --include-ignored; fi
          "scripts/$SCRIPT" "$@"

  action:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - name: A healthy plugin passes
        uses: ./
        with:
          plugin: scenarios/echo-tool
      - name: A broken plugin fails
        id: broken
        continue-on-error: true
        uses: ./
        with:
          plugin: scenarios/file-not-packed
      - name: It failed for its own fault, and left its reports
        env:
          OUTCOME: ${{ steps.broken.outcome }}
          EXIT_CODE: ${{ steps.broken.outputs.exit-code }}
          REPORT: ${{ steps.broken.outputs.report }}
          ARTIFACT_ID: ${{ steps.broken.outputs.artifact-id }}
        run: '[[ $OUTCOME == failure && $EXIT_CODE == 1 && -s $REPORT && -n $ARTIFACT_ID ]]'
