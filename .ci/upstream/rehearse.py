"""The steps of .ci/rehearsal, and what each must show. It works in the current folder."""

from __future__ import annotations

import argparse
import os
import re
import shlex
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Callable

from catalog import BY_NAME, CHECKOUT, LAST_DAY, LINUX, PLATFORMS, PROJECTS, ZIG, Release
from server import FIRST_DIGEST, Upstream
from stock import IMITATED, Packer, Stock

# The version that must have a figure in 2024, 2025 and 2026. The README's dates want others in
# places, but a package of those cannot be had, so these stand in or the year stays empty.
FIGURES: dict[str, list[str | None]] = {
    "bun": ["1.1.16", "1.2.17", "1.3.14"],
    "deno": [None, None, "2.8.3"],
    "node": ["22.3.0", "24.3.0", "26.2.0"],
    # 2.1.0 is served, but its compiler is known to misread these modules.
    "wamr": [None, "2.3.1", "2.4.4"],
    "wasm2c": ["1.0.36", "1.0.36", "1.0.40"],
    "wasmedge": ["0.14.1", "0.14.1", "0.14.1"],
    "wasmer": [None, None, "7.0.1"],
    "wavm": ["nightly/2022-05-14", "nightly/2022-05-14", "nightly/2026-04-05"],
    "wazero": ["1.7.3", "1.9.0", "1.12.0"],
}
YEARS = (2024, 2025, 2026)
# One for each page of a hundred releases. GitHub allows 60 an hour without a token.
API_REQUESTS = 17
BENCHMARKS = ["auth"]


class Checks:
    """Reports every expectation that fails, as a rehearsal is too slow to find them one by one."""

    def __init__(self) -> None:
        self.passed = 0
        self.failed = 0

    def equal(self, what: str, found: object, expected: object) -> None:
        if found == expected:
            self.passed += 1
            print(f"ok: {what}")
        else:
            self.failed += 1
            print(f"FAILED: {what}\n  expected {expected}\n  but found {found}")


def wasmdig(
    arguments: list[str], home: str, variables: dict[str, str], is_quiet: bool = False
) -> int:
    """Runs it as a user without a token or settings would, but with upstream as the only source."""
    settings = ("WASMDIG_", "GITHUB_TOKEN", "GH_TOKEN")
    environment = {
        **{name: value for name, value in os.environ.items() if not name.startswith(settings)},
        **variables,
        "WASMDIG_HOME": str(Path(home).resolve()),
        "WASMDIG_LOCK": os.environ["WASMDIG_LOCK"],
        "WASMDIG_SOURCES": "upstream",
        "NO_PROXY": ",".join(filter(None, ["127.0.0.1", os.environ.get("NO_PROXY")])),
    }
    output = subprocess.DEVNULL if is_quiet else None
    if not is_quiet:
        print(f"\n$ wasmdig {shlex.join(arguments)}", flush=True)
    command = ["wasmdig", *arguments]
    return subprocess.run(command, env=environment, stdout=output, stderr=output).returncode


def rows(database: str, query: str) -> list[tuple[object, ...]]:
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(query).fetchall()


def readme_command(verb: str) -> list[str]:
    """The arguments of the README's first command with this verb."""
    pattern = rf"^(?:cargo run --release --|wasmdig) ({verb} .*)$"
    found = re.search(pattern, (CHECKOUT / "README.md").read_text(), re.MULTILINE)
    if not found:
        sys.exit(f"README.md has no line that matches {pattern}")
    return shlex.split(found[1], comments=True)


def every_release(stock: Stock) -> dict[str, list[Release]]:
    releases = {project.name: project.releases() for project in PROJECTS}
    for project in PROJECTS:
        releases[project.name] += project.distractions(releases[project.name])
    releases["zig"] = [ZIG.release(version, LAST_DAY) for name, version in stock if name == "zig"]
    return releases


def as_stocked(stock: Stock) -> dict[str, list[Release]]:
    """Every release, where those that cannot be had here lack their build for this platform."""

    def trimmed(runtime: str, release: Release) -> Release:
        if (runtime, release.version) in stock:
            return release
        builds = {platform: one for platform, one in release.builds.items() if platform != LINUX}
        return replace(release, builds=builds)

    return {
        runtime: [trimmed(runtime, release) for release in releases]
        for runtime, releases in every_release(stock).items()
    }


def check_figures(checks: Checks, figures: dict[str, list[str | None]]) -> None:
    database = "home/db/results.sqlite"
    trend = rows(
        database,
        """SELECT runtime, year, version FROM trend
        WHERE slowdown > 0 AND low IS NOT NULL AND benchmarks = benchmarks_total""",
    )
    apart = rows(
        database,
        """SELECT DISTINCT runtime, method FROM results
        WHERE status = 'ok' AND method <> 'turns' ORDER BY 1""",
    )
    statuses = rows(database, "SELECT DISTINCT status FROM failures")

    expected = {
        (runtime, year, version)
        for runtime, versions in figures.items()
        for year, version in zip(YEARS, versions)
        if version
    }
    checks.equal("every runtime that starts is measured in turns", apart, [])
    checks.equal(f"there are {len(expected)} figures", len(trend), len(expected))
    checks.equal("no figure is missing", sorted(expected - set(trend)), [])
    faults = {status for (status,) in statuses} - {"unavailable", "unsupported"}
    checks.equal("nothing that was served failed", faults, set())


def check_requests(checks: Checks, upstream: Upstream) -> None:
    checks.equal("the number of API requests", len(upstream.api_requests), API_REQUESTS)
    checks.equal("each index is read once", sorted(upstream.index_requests), ["node", "zig"])
    downloads = upstream.downloads
    checks.equal("no decoy is asked for", [one for one in downloads if not one.is_found], [])
    repeats = [one for one, count in Counter(downloads).items() if count > 1]
    checks.equal("nothing is downloaded twice", repeats, [])
    checks.equal("Zig comes from its site", [one.runtime for one in downloads].count("zig"), 1)

    fetched = {(one.runtime, one.version, one.name) for one in downloads}
    unchecked = []
    for runtime, version, name in sorted(fetched):
        release = next(one for one in upstream.releases[runtime] if one.version == version)
        has_digest = BY_NAME[runtime].repository and release.published >= FIRST_DIGEST
        files = [file for file, names in release.checksums.items() if name in names]
        if files and not has_digest and (runtime, version, files[0]) not in fetched:
            unchecked.append(name)
    checks.equal("an archive with no digest is checked against its checksum file", unchecked, [])


def first_run(checks: Checks, stock: Stock, options: argparse.Namespace) -> None:
    narrowing = [word for name in options.bench or BENCHMARKS for word in ("--bench", name)]
    command = readme_command("backfill") + ([] if options.all_benchmarks else narrowing)
    upstream = Upstream(as_stocked(stock), stock)
    with upstream.serving() as variables:
        checks.equal("the README's command succeeds", wasmdig(command, "home", variables), 0)
        figures = dict(FIGURES)
        if options.wasmtime:
            figures["wasmtime"] = [None, None, *(one for name, one in stock if name == "wasmtime")]
        check_figures(checks, figures)
        check_requests(checks, upstream)

        requests = len(upstream.api_requests) + len(upstream.downloads)
        checks.equal("it succeeds again", wasmdig(command, "home", variables, is_quiet=True), 0)
        again = len(upstream.api_requests) + len(upstream.downloads) - requests
        checks.equal("it then makes no request", again, 0)
        status = wasmdig(readme_command("report"), "home", variables)
        checks.equal("the README's report succeeds", status, 0)


def own_limits(checks: Checks, stock: Stock) -> None:
    """Eight variables leave WAMR no room for that of turns, and WAVM takes none at all."""
    module = ["--module", str(CHECKOUT / ".ci/shapes/reactor.wat"), "--invoke", "walk(1000)"]
    given = [f"--env=VARIABLE{number}=1" for number in range(8)]
    runtimes = "wamr@2.4.4,wavm@nightly/2026-04-05,wazero@1.9.0,wazero@1.12.0"
    command = ["run", "-r", runtimes, *module, *given, "--rounds", "2", "--db", "limits.sqlite"]
    with Upstream(as_stocked(stock), stock).serving() as variables:
        wasmdig(command, "home", variables)
    query = (
        "SELECT DISTINCT runtime, status, iif(status = 'ok', method, '') FROM results ORDER BY 1"
    )
    expected = [
        ("wamr", "ok", "sequential"),
        ("wavm", "unsupported", ""),
        ("wazero", "ok", "turns"),
    ]
    checks.equal(
        "a limit on variables is one runtime's own", rows("limits.sqlite", query), expected
    )


def newest_releases(checks: Checks, stock: Stock) -> None:
    """Lists only what is in stock, so that the newest release of each runtime can be had."""
    releases = {
        runtime: [release for release in some if (runtime, release.version) in stock]
        for runtime, some in every_release(stock).items()
    }
    runtimes = ",".join(name for name, some in releases.items() if some and name != "zig")
    with Upstream(releases, stock).serving() as variables:
        status = wasmdig(["doctor", "--releases", "-r", runtimes], "home", variables)
    checks.equal("the newest releases agree with their manifests", status, 0)


def asset_names(checks: Checks, stock: Stock) -> None:
    """Lists every file and serves none, to see which one wasmdig asks for on each platform."""
    releases = every_release(stock)
    builds = {
        (project.name, release.version): release.builds
        for project in PROJECTS
        for release in project.releases()
        if release.is_from(project.usable_from)
    }
    wanted = [f"{runtime}@{version}" for runtime, version in builds]
    for platform in PLATFORMS:
        upstream = Upstream(releases, {}, has_moved=True)
        with upstream.serving() as variables:
            variables["WASMDIG_PLATFORM"] = platform
            wasmdig(["install", *wanted], f"names-{platform}", variables, is_quiet=True)
        asked = {
            (one.runtime, one.version): one.name for one in upstream.downloads if not one.is_found
        }
        wrong = [
            (*release, asked.get(release))
            for release, names in builds.items()
            if platform in names and asked.get(release) not in names[platform]
        ]
        checks.equal(f"the right archive of each release is asked for on {platform}", wrong, [])


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=".ci/rehearsal")
    for supplied in ("--zig", "--debian", "--archives"):
        parser.add_argument(supplied, type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--wasmtime",
        type=Path,
        metavar="/PATH",
        help="also serve this program, such as `cargo install wasmtime-cli@46.0.0` builds",
    )
    parser.add_argument("--bench", action="append", help=f"in place of {', '.join(BENCHMARKS)}")
    parser.add_argument("--all-benchmarks", action="store_true", help="the command as it stands")
    parser.add_argument("--only", choices=["names", "first-run", "limits", "doctor"])
    return parser.parse_args()


def main() -> int:
    options = parse_options()
    packer = Packer(options.archives, Path("archives").resolve())
    packer.add_packages_and_imitations()
    packer.add_debian(options.debian)
    packer.add_zig(options.zig)
    if options.wasmtime:
        packer.add_wasmtime(options.wasmtime)
    print(f"{' and '.join(IMITATED)} are imitations, whose figures say nothing of those runtimes")

    checks = Checks()
    steps: dict[str, Callable[[], None]] = {
        "names": lambda: asset_names(checks, packer.stock),
        "first-run": lambda: first_run(checks, packer.stock, options),
        "limits": lambda: own_limits(checks, packer.stock),
        "doctor": lambda: newest_releases(checks, packer.stock),
    }
    for name, step in steps.items():
        if options.only in (None, name):
            started = time.monotonic()
            step()
            print(f"The step {name} took {time.monotonic() - started:.0f} s", flush=True)
    print(f"rehearsal: {checks.passed} passed, {checks.failed} failed")
    return 1 if checks.failed else 0


if __name__ == "__main__":
    sys.exit(main())
