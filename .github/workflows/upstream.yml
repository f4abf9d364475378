# Fails when the newest release of a runtime no longer agrees with its manifest.
# actionlint has read this file, but it has not yet run on GitHub.
name: upstream

on:
  workflow_dispatch:
  schedule:
    - cron: "41 4 * * 1"

permissions:
  contents: read

jobs:
  releases:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-24.04, ubuntu-24.04-arm, macos-15]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install the libraries that Wasmer and wabt link to
        if: runner.os == 'macOS'
        run: brew install zstd openssl@3
      - run: rustup update stable && cargo install --locked --path .
      - run: wasmdig doctor --releases --sources upstream
        env:
          GITHUB_TOKEN: ${{ github.token }}
