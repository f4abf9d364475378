# Pins a dig, measures it as a matrix of shards, merges them and publishes the page.
#
# Copy it to .github/workflows/, and let Pages deploy from Actions. As it stands it builds wasmdig
# from the repository that it is in; elsewhere, install it with `cargo install --locked --git URL`.
# actionlint has read this file, but it has not yet run on GitHub.
name: dig

on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 1 * *"

permissions:
  contents: read

concurrency: dig

jobs:
  pin:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v7
      - run: rustup update stable && cargo install --locked --path . --root "$RUNNER_TEMP/tool"
      - name: Pin each 23 June since 2024, and today
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          dates=$(seq -s , -f '%g-06-23' 2024 "$(date -u +%Y)"),today
          mkdir dig && cp "$RUNNER_TEMP/tool/bin/wasmdig" dig/
          dig/wasmdig pin --as-of "$dates" --nearest -o dig/wasmdig.lock --bundle dig/bundle.tar.gz
      - uses: actions/upload-artifact@v7
        with:
          name: dig
          path: dig

  measure:
    needs: pin
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4, 5, 6, 7, 8]
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dig
      - env:
          SHARD: ${{ matrix.shard }}
          SHARDS: ${{ strategy.job-total }}
        run: |
          chmod +x wasmdig
          ./wasmdig run --locked bundle.tar.gz --trust --offline --shard "$SHARD/$SHARDS" --db "shard-$SHARD.sqlite"
      - uses: actions/upload-artifact@v7
        with:
          name: shard-${{ matrix.shard }}
          path: shard-*.sqlite

  # It runs even if a shard failed: the page names what is missing.
  publish:
    needs: [pin, measure]
    if: ${{ !cancelled() && needs.pin.result == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/download-artifact@v8
        with:
          merge-multiple: true
      - run: |
          chmod +x wasmdig
          ./wasmdig merge shard-*.sqlite --db site/results.sqlite
          ./wasmdig report --db site/results.sqlite -o site/index.html
          ./wasmdig report --db site/results.sqlite --format markdown >>"$GITHUB_STEP_SUMMARY"
          cp wasmdig.lock site/
      - uses: actions/upload-pages-artifact@v5
        with:
          path: site
      - id: deploy
        uses: actions/deploy-pages@v5
