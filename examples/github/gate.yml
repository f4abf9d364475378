# Fails a pull request that makes a module slower.
#
# Copy it to .github/workflows/. As it stands it takes the action and the module from the repository
# that it is in. Elsewhere, write `uses: OWNER/wasmdig@COMMIT`, and build your module in both folders.
# actionlint has read this file, but it has not yet run on GitHub.
name: gate

on:
  pull_request:
  # A pull request can read the caches of its base branch, but not those of other pull requests.
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2
          persist-credentials: false
      # A pull request is checked out as a merge, whose first parent is the base branch.
      - run: git worktree add --detach base HEAD^
      - uses: ./
        with:
          old: base/examples/regression/hash.wat
          new: examples/regression/hash.wat
          runtimes: wasmtime,node
          fail-if-slower: 3%
          args: |
            --invoke run(100)
            --precision 1%
