# On a tag such as v0.2.0, publishes the archives that Cargo.toml describes to `cargo binstall`.
# actionlint has read this file, but it has not yet run on GitHub.
name: release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        # The Linux builds need the C library of their builder, or a later one.
        include:
          - { os: ubuntu-22.04, target: x86_64-unknown-linux-gnu }
          - { os: ubuntu-22.04-arm, target: aarch64-unknown-linux-gnu }
          - { os: macos-15, target: aarch64-apple-darwin }
          - { os: macos-15-intel, target: x86_64-apple-darwin }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - run: rustup update stable && cargo build --locked --release --target "$TARGET"
      - name: Check that the program starts, and is of the tag's version
        run: test "$("target/$TARGET/release/wasmdig" --version)" = "wasmdig ${GITHUB_REF_NAME#v}"
      - name: Pack it
        run: |
          mkdir "wasmdig-$TARGET"
          cp "target/$TARGET/release/wasmdig" LICENSE README.md "wasmdig-$TARGET"
          # By default the tar of macOS adds files of metadata.
          COPYFILE_DISABLE=1 tar -czf "wasmdig-$TARGET.tar.gz" "wasmdig-$TARGET"
      - uses: actions/upload-artifact@v7
        with:
          name: ${{ matrix.target }}
          path: wasmdig-*.tar.gz

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      # Without `repository` in Cargo.toml, binstall has to be told where the archives are.
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          ADDRESS: ${{ github.server_url }}/${{ github.repository }}
        run: |
          sha256sum wasmdig-*.tar.gz >SHA256SUMS
          cat >notes.md <<NOTES
          Install it with:

              cargo binstall wasmdig --git $ADDRESS --pkg-url '$ADDRESS/releases/download/$GITHUB_REF_NAME/{ name }-{ target }.tar.gz'
          NOTES
          gh release create "$GITHUB_REF_NAME" --verify-tag --notes-file notes.md wasmdig-*.tar.gz SHA256SUMS
