# Builds the binaries, the npm tarballs and the crate for a tag, and attaches them to a draft release.
# It publishes to no registry.
name: Release

on:
  push:
    tags: ['v[0-9]*']

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: '1.95'

defaults:
  run:
    shell: bash

jobs:
  ci:
    uses: ./.github/workflows/ci.yml

  build:
    name: build ${{ matrix.platform }}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        include:
          # Static, so that one Linux package serves every C library.
          - { platform: linux-x64, runner: ubuntu-24.04, target: x86_64-unknown-linux-musl }
          - { platform: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-musl }
          - { platform: darwin-arm64, runner: macos-15, target: aarch64-apple-darwin }
          - { platform: darwin-x64, runner: macos-15-intel, target: x86_64-apple-darwin }
          - { platform: win32-x64, runner: windows-2022, target: x86_64-pc-windows-msvc, suffix: .exe }
    env:
      TARGET: ${{ matrix.target }}
      DSH_TEST_BINARY: target/${{ matrix.target }}/dist/dsh-test${{ matrix.suffix }}
    steps:
      # Embedded scripts run on Linux, so they must keep their line ends.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --target "$TARGET"
      - name: Install the C compiler for musl
        if: runner.os == 'Linux'
        run: |
          sudo apt-get update -qq
          sudo apt-get install -y -qq musl-tools
          echo "CC_${TARGET//-/_}=musl-gcc" >>"$GITHUB_ENV"
      - run: cargo build --profile dist --locked --target "$TARGET"
      - name: The binary runs, and has the tag's version
        run: '[[ $("$DSH_TEST_BINARY" --version) == "dsh-test ${GITHUB_REF_NAME#v}" ]]'
      - if: runner.os == 'Linux'
        uses: actions/setup-node@820762786026740c76f36085b0efc47a31fe5020 # v7.0.0
        with:
          node-version: 24
      # The other runners have no engine for Linux containers.
      - if: runner.os == 'Linux'
        run: scripts/check-packages npm
      - uses: actions/upload-artifact@043fb46d1a93c77aae656e7c1c64a875d1fc6a0a # v7.0.1
        with:
          name: binary-${{ matrix.platform }}
          path: ${{ env.DSH_TEST_BINARY }}
          if-no-files-found: error

  draft:
    needs: [ci, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          pattern: binary-*
          path: target/binaries
      - name: Pack
        run: |
          for binary in target/binaries/binary-*/*; do
            platform=$(basename "$(dirname "$binary")")
            platform=${platform#binary-}
            chmod +x "$binary"
            scripts/pack-npm "$binary" target/assets "$platform"
            tar -czf "target/assets/dsh-test-binary-$platform.tar.gz" LICENSE -C "${binary%/*}" "${binary##*/}"
          done
          cargo package --locked --no-verify
          mv target/package/*.crate target/assets
          cd target/assets
          tar -cf npm-registry-packages.tar registry
          rm -r registry
          sha256sum -- * >../SHA256SUMS
          mv ../SHA256SUMS .
      - name: Draft the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes target/assets/*
