# Gates a pull request on two builds. docs/gates.md describes it, and .ci/action-runs runs its steps.
# Inputs reach a script only as variables, so that they stay text. macOS has Bash 3.2.
name: wasmdig gate
description: Fails if a new build of a WebAssembly module is slower than the old one

inputs:
  old:
    description: The module or script to compare with
    required: true
  new:
    description: The new build, or several, one to a line
    required: true
  runtimes:
    description: The runtimes to compare on, as for -r. Make it empty if the sides are runtimes
    default: wasmtime
  fail-if-slower:
    description: How much worse a new build may be
    default: 3%
  args:
    description: More flags of `wasmdig compare`, one to a line with its value, and without quotes
    default: ""
  token:
    description: Lists the runtimes' releases within GitHub's higher rate limit
    # An enterprise server's token must not go to the public one, which would refuse it.
    default: ${{ github.server_url == 'https://github.com' && github.token || '' }}

outputs:
  outcome:
    description: passed, failed or error
    value: ${{ steps.compare.outputs.outcome || 'error' }}
  comparisons:
    description: A JSON array with a, b, measure, ratio, low, high and verdict for each comparison
    value: ${{ steps.compare.outputs.comparisons }}
  summary:
    description: The path of the Markdown that was added to the job's summary
    value: ${{ steps.compare.outputs.summary }}
  database:
    description: The path of a database with this comparison alone
    value: ${{ steps.compare.outputs.database }}

runs:
  using: composite
  steps:
    - name: Name the caches
      id: names
      shell: bash
      env:
        OLD: ${{ inputs.old }}
        NEW: ${{ inputs.new }}
        RUNTIMES: ${{ inputs.runtimes }}
      run: |
        refuse() {
          printf '### wasmdig could not compare\n\n%s\n' "$1" >>"$GITHUB_STEP_SUMMARY"
          echo "::error title=wasmdig::$1"
          exit 1
        }
        # GitHub does not enforce `required`.
        [[ $OLD == *[![:space:]]* && $NEW == *[![:space:]]* ]] || refuse "Give both inputs, old and new."
        [[ $RUNNER_OS != Windows ]] || refuse "wasmdig needs a runner with Linux or macOS."
        digest() { shasum -a 256 | cut -c 1-16; }
        # hashFiles sees only the workspace, and a branch or a tag may move.
        cd "$GITHUB_ACTION_PATH"
        code=$(find ./*.toml Cargo.lock build.rs db/views.sql db/migrations history manifests src -type f -print0 |
          LC_ALL=C sort -z | xargs -0 shasum -a 256 | digest)
        system=$RUNNER_OS-$RUNNER_ARCH-${ImageOS-}
        home=${WASMDIG_HOME:-$RUNNER_TEMP/wasmdig/home}
        {
          echo "program=$RUNNER_TEMP/wasmdig/bin/wasmdig"
          echo "program-key=wasmdig-program-$system-$code"
          echo "home=$home"
          # Each month starts afresh, so that releases which are no longer the latest do not pile up.
          echo "runtimes-key=wasmdig-runtimes-$system-$(date -u +%Y%m)-$(digest <<<"$RUNTIMES")-"
          # Neither your modules nor code that was compiled for this processor are kept.
          echo "runtimes-paths<<END"
          printf '%s\n' "$home"/cache/{installs,lists,tools}-\* "$home/db/first-use.tsv"
          echo END
        } >>"$GITHUB_OUTPUT"

    - name: Restore wasmdig
      id: program
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.names.outputs.program }}
        key: ${{ steps.names.outputs.program-key }}

    - name: Build wasmdig
      if: steps.program.outputs.cache-hit != 'true'
      shell: bash
      run: |
        # The job's own toolchain and settings are for its module, and are left as they are.
        cd "$GITHUB_ACTION_PATH"
        unset RUSTFLAGS CARGO_ENCODED_RUSTFLAGS CARGO_BUILD_TARGET
        version=$(awk -F'"' '/^rust-version/ { print $2 }' Cargo.toml)
        if ! rustup toolchain install "$version" --profile minimal --no-self-update ||
          ! rustup run "$version" cargo install --locked --force --path . \
            --root "$RUNNER_TEMP/wasmdig" --target-dir "$RUNNER_TEMP/wasmdig/target"; then
          message="wasmdig could not be built. It needs rustup and a C compiler; the log has the cause."
          printf '### wasmdig could not compare\n\n%s\n' "$message" >>"$GITHUB_STEP_SUMMARY"
          echo "::error title=wasmdig::$message"
          exit 1
        fi

    # actions/cache itself would save nothing in a job whose gate fails.
    - name: Save wasmdig
      if: steps.program.outputs.cache-hit != 'true'
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.names.outputs.program }}
        key: ${{ steps.names.outputs.program-key }}

    - name: Restore the runtimes
      id: runtimes
      uses: actions/cache/restore@v6
      with:
        path: ${{ steps.names.outputs.runtimes-paths }}
        key: ${{ steps.names.outputs.runtimes-key }}
        restore-keys: ${{ steps.names.outputs.runtimes-key }}

    - name: Compare
      id: compare
      shell: bash
      env:
        OLD: ${{ inputs.old }}
        NEW: ${{ inputs.new }}
        RUNTIMES: ${{ inputs.runtimes }}
        LIMIT: ${{ inputs.fail-if-slower }}
        ARGS: ${{ inputs.args }}
        GITHUB_TOKEN: ${{ inputs.token }}
        PROGRAM: ${{ steps.names.outputs.program }}
        WASMDIG_HOME: ${{ steps.names.outputs.home }}
        RUNTIMES_KEY: ${{ steps.names.outputs.runtimes-key }}
      run: |
        work=$(mktemp -d "$RUNNER_TEMP/wasmdig/gate.XXXXXX")
        database=$work/results.sqlite
        words=(compare --db "$database" --format markdown "--fail-if-slower=$LIMIT")
        [[ -z $RUNTIMES ]] || words+=("--runtime=$RUNTIMES")
        while read -r side; do
          [[ $side != -* ]] || side=./$side
          [[ -z $side ]] || words+=("$side")
        done <<<"$OLD"$'\n'"$NEW"
        flag='^(--[a-z][a-z-]*) +(.*)$' is_for_guest=
        while read -r word; do
          [[ $is_for_guest || ! $word =~ $flag ]] || word=${BASH_REMATCH[1]}=${BASH_REMATCH[2]}
          [[ $word != -- ]] || is_for_guest=1
          [[ -z $word ]] || words+=("$word")
        done <<<"$ARGS"

        # A message may quote what a module printed, which the runner must not take for a command.
        pause=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
        echo "::stop-commands::$pause"
        status=0
        "$PROGRAM" "${words[@]}" 2>&1 >"$work/table.md" | tee "$work/log" || status=$?
        cat "$work/table.md"
        echo "::$pause::"

        case $status in
        0) outcome=passed title="The wasmdig gate passed" ;;
        3) outcome=failed title="The wasmdig gate failed" ;;
        *) outcome=error title="wasmdig could not compare (exit status $status)" ;;
        esac
        {
          printf '### %s\n\n' "$title"
          # Indented lines are shown as they are.
          awk '/^error: / { has_failed = 1 } has_failed || /^warning: / { print "    " $0 }' "$work/log"
          echo
          cat "$work/table.md"
        } >"$work/summary.md"
        cat "$work/summary.md" >>"$GITHUB_STEP_SUMMARY"

        query='SELECT a, b, measure, ratio, low, high, verdict FROM comparisons WHERE benchmark IS NULL'
        installs=$(find "$WASMDIG_HOME"/cache/{installs,tools}-* -mindepth 1 -maxdepth 1 2>/dev/null | sort || true)
        {
          echo "outcome=$outcome"
          echo "title=$title"
          echo "summary=$work/summary.md"
          echo "comparisons=$("$PROGRAM" sql --db "$database" --format json "$query" 2>/dev/null | tr -d '\n')"
          [[ ! -f $database ]] || echo "database=$database"
          # A cache cannot be changed, so its key says what it holds.
          [[ -z $installs ]] || echo "runtimes-key=$RUNTIMES_KEY$(shasum -a 256 <<<"$installs" | cut -c 1-16)"
        } >>"$GITHUB_OUTPUT"

    - name: Save the runtimes
      if: steps.compare.outputs.runtimes-key != '' && steps.compare.outputs.runtimes-key != steps.runtimes.outputs.cache-matched-key
      uses: actions/cache/save@v6
      with:
        path: ${{ steps.names.outputs.runtimes-paths }}
        key: ${{ steps.compare.outputs.runtimes-key }}

    - name: Fail unless the gate passed
      if: steps.compare.outputs.outcome != 'passed'
      shell: bash
      env:
        TITLE: ${{ steps.compare.outputs.title }}
      run: |
        echo "::error title=wasmdig::$TITLE. The job's summary says why."
        exit 1
