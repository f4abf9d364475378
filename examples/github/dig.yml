# Keeps a history of the runtimes from month to month, and publishes it to Pages.
#
# Copy it to .github/workflows/, and let Pages deploy from Actions. As it stands it builds wasmdig
# from the repository that it is in; elsewhere, install it with `cargo install --locked --git URL`.
# actionlint has read this file, but it has not yet run on GitHub.
name: dig

on:
  workflow_dispatch:
  schedule:
    - cron: "17 3 1 * *"

concurrency: dig

defaults:
  run:
    shell: bash

jobs:
  dig:
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v7
      - run: rustup update stable && cargo install --locked --path .

      # Only git's status 2 says that there is no such branch. Any other failure ends the job, so
      # that a history which cannot be read is never begun again.
      - name: Take up last month's history
        id: history
        run: |
          status=0
          git ls-remote --exit-code origin refs/heads/history || status=$?
          if ((status == 2)); then
            git worktree add --detach site
            git -C site switch --orphan history
          else
            git fetch --depth 1 origin history
            git worktree add -b history site FETCH_HEAD
            wasmdig merge site/results.sqlite
          fi

      # Runners differ in their CPUs, and each CPU has lines of its own. The backfill begins those
      # of a new one, and measures nothing on one that is known.
      - name: Measure what is new
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          cpu=$(lscpu | sed -n 's/^Model name: *//p' | tr -cs '[:alnum:]' -)
          WASMDIG_HOST="github-$cpu$(nproc)c"
          export WASMDIG_HOST
          status=0
          wasmdig backfill 2024..2026 --quick --nearest || status=$?
          wasmdig update --format markdown | tee -a "$GITHUB_STEP_SUMMARY"
          exit "$status"

      # What was measured is kept even if something else failed.
      - name: Publish
        id: publish
        if: ${{ !cancelled() && steps.history.outcome == 'success' }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: |
          wasmdig publish site
          cd site
          git add --all
          git diff --cached --quiet ||
            git -c user.name=dig -c user.email=dig@example.invalid commit --message "Update the history"
          git push origin history
      - uses: actions/upload-pages-artifact@v5
        if: ${{ !cancelled() && steps.publish.outcome == 'success' }}
        with:
          path: site
      - id: deploy
        if: ${{ !cancelled() && steps.publish.outcome == 'success' }}
        uses: actions/deploy-pages@v5
