# Surveys plugins.txt in eight shards, and joins them. It expects a copy of dsh-test's repository in .github/dsh-test.
# Strangers' code runs in these jobs, so give them no secret and no self-hosted runner.
name: Survey

on:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
          submodules: true
      - run: rustup toolchain install 1.95 --profile minimal
      - run: cargo +1.95 install --locked --path .github/dsh-test --root "$RUNNER_TEMP"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: dsh-test
          path: ${{ runner.temp }}/bin/dsh-test

  shard:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 360
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: dsh-test
          path: ${{ runner.temp }}
      # It stops before the job's limit, so that there is time to upload what it has.
      - name: Survey
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        run: |
          chmod +x "$RUNNER_TEMP/dsh-test"
          timeout --foreground 330m "$RUNNER_TEMP/dsh-test" survey plugins.txt --acknowledge-untrusted-code \
            --dsh 0.1.0-rc.8 --dsh pypi:0.2.1-rc.2 --shard "$SHARD" --output "$RUNNER_TEMP/shard"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: shard-${{ matrix.shard }}
          path: ${{ runner.temp }}/shard
          overwrite: true

  merge:
    needs: [build, shard]
    if: ${{ !cancelled() && needs.build.result == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          name: dsh-test
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: shard-*
          path: shards
      - name: Merge
        run: |
          chmod +x dsh-test
          ./dsh-test merge shards --output survey
      - name: Show the summary
        if: ${{ !cancelled() && hashFiles('survey/summary.md') != '' }}
        run: cat survey/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: ${{ !cancelled() }}
        with:
          name: survey
          path: survey
          overwrite: true
