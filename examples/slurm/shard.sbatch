#!/usr/bin/env bash
#SBATCH --job-name=wasmdig-shard
#SBATCH --output=shard-%a.log
#SBATCH --exclusive
#SBATCH --signal=B:TERM@60
#
# Measures one shard of $1. The home is on the node's own disk, as SQLite and the cache need
# locks that a network file system may lack.
set -euo pipefail

saved=shard-$SLURM_ARRAY_TASK_ID.sqlite
WASMDIG_HOME=$(mktemp -d)
export WASMDIG_HOME WASMDIG_DB=$WASMDIG_HOME/results.sqlite
if [[ -f $saved ]]; then
    cp "$saved" "$WASMDIG_DB"
fi

# However the job ends, what it measured is saved. Merging into a new file takes in SQLite's log,
# which a plain copy would miss.
save() {
    jobs -p | xargs -r kill || true
    wait || true
    wasmdig merge "$WASMDIG_DB" --db "$WASMDIG_HOME/whole.sqlite"
    cp "$WASMDIG_HOME/whole.sqlite" "$saved.part"
    mv "$saved.part" "$saved"
    rm -rf "$WASMDIG_HOME"
}
trap save EXIT
trap 'exit 143' TERM

wasmdig run --locked bundle.tar.gz --trust --offline --shard "$SLURM_ARRAY_TASK_ID/$1" &
wait $!
