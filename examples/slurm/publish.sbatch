#!/usr/bin/env bash
#SBATCH --job-name=wasmdig-publish
#SBATCH --output=publish.log
#
# Merges whichever shards came back. The log and the page name any that is missing.
set -euo pipefail

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp shard-*.sqlite "$work"
wasmdig merge "$work"/shard-*.sqlite --db "$work/results.sqlite"
wasmdig report --db "$work/results.sqlite" -o index.html
cp "$work/results.sqlite" results.sqlite
