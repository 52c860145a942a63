# DSH changes its API often. This says within a day when a new release needs a change in the adapter.
name: Selftest

on:
  schedule:
    - cron: '23 4 * * *'
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: '1.95'

jobs:
  selftest:
    name: ${{ matrix.dsh }}
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        dsh: [latest, next, alpha]
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo run --locked -- selftest --dsh "$DSH" --output "$RUNNER_TEMP/selftest"
        env:
          DSH: ${{ matrix.dsh }}
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        if: failure()
        with:
          name: selftest-${{ matrix.dsh }}
          path: ${{ runner.temp }}/selftest
