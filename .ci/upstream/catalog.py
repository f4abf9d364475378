"""What each upstream publishes: its tags, and the files of each release.

These names come from upstream's release workflows and installers, and never from wasmdig's runtime
manifests, whose mistakes they are here to catch. Only versions and days are taken from dates.tsv.
"""

from __future__ import annotations

import csv
import re
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path
from typing import Callable

CHECKOUT = Path(__file__).resolve().parents[2]
# Later rows of dates.tsv are left out, so that they cannot change the number of pages.
LAST_DAY = date(2026, 12, 25)

LINUX = "linux-x86_64"
LINUX_ARM = "linux-aarch64"
MAC = "macos-x86_64"
MAC_ARM = "macos-aarch64"
PLATFORMS = (LINUX, LINUX_ARM, MAC, MAC_ARM)


def numbers(version: str) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", version))


@dataclass
class Release:
    version: str
    published: date
    tag: str = ""
    is_flagged_prerelease: bool = False
    # The archives that a client should take on each platform.
    builds: dict[str, list[str]] = field(default_factory=dict)
    # Files of like names that it should leave.
    decoys: list[str] = field(default_factory=list)
    # Each checksum file, with the names that it covers.
    checksums: dict[str, list[str]] = field(default_factory=dict)

    def is_from(self, version: str) -> bool:
        return numbers(self.version) >= numbers(version)

    def add_build(self, platform: str, *names: str) -> None:
        self.builds[platform] = list(names)

    def archives(self) -> list[str]:
        return [name for names in self.builds.values() for name in names] + self.decoys


def wasmtime(release: Release) -> None:
    release.tag = f"v{release.version}"
    targets = {LINUX: "x86_64-linux", LINUX_ARM: "aarch64-linux", MAC: "x86_64-macos"}
    if release.is_from("0.37.0"):
        targets[MAC_ARM] = "aarch64-macos"
    stem = f"wasmtime-{release.tag}"
    for platform, target in targets.items():
        release.add_build(platform, f"{stem}-{target}.tar.xz")
        release.decoys.append(f"{stem}-{target}-c-api.tar.xz")
    release.decoys += [f"{stem}-x86_64-windows.zip", f"{stem}-src.tar.gz"]
    if release.is_from("22.0.0"):
        release.decoys.append(f"{stem}-x86_64-musl.tar.xz")


def wasmer(release: Release) -> None:
    release.tag = f"v{release.version}" if release.is_from("3.0.0") else release.version
    release.add_build(LINUX, "wasmer-linux-amd64.tar.gz")
    release.add_build(MAC_ARM, "wasmer-darwin-arm64.tar.gz")
    if not release.is_from("7.2.0"):
        release.add_build(MAC, "wasmer-darwin-amd64.tar.gz")
    if release.version == "6.0.0":
        # It lacks the program.
        release.decoys.append("wasmer-linux-aarch64.tar.gz")
    elif release.is_from("2.2.1") or not release.is_from("1.1.0"):
        release.add_build(LINUX_ARM, "wasmer-linux-aarch64.tar.gz")
    release.decoys += ["wasmer-windows-amd64.tar.gz", "wasmer-windows.exe"]


def wasmedge(release: Release) -> None:
    release.tag = release.version
    stem = f"WasmEdge-{release.version}"
    linux = "manylinux_2_28" if release.is_from("0.15.0") else "manylinux2014"
    release.add_build(LINUX, f"{stem}-{linux}_x86_64.tar.gz")
    if release.is_from("0.8.2"):
        release.add_build(LINUX_ARM, f"{stem}-{linux}_aarch64.tar.gz")
    if release.is_from("0.9.0"):
        release.add_build(MAC, f"{stem}-darwin_x86_64.tar.gz")
    if release.is_from("0.13.1"):
        release.add_build(MAC_ARM, f"{stem}-darwin_arm64.tar.gz")
    release.decoys += [
        f"{stem}-ubuntu20.04_x86_64.tar.gz",
        f"{stem}-windows.zip",
        f"WasmEdge-runtime-only-{release.version}-{linux}_x86_64.tar.gz",
        f"WasmEdge-plugin-wasi_crypto-{release.version}-{linux}_x86_64.tar.gz",
    ]
    if release.version.startswith("0.14."):
        release.decoys.append(f"{stem}-manylinux_2_28_x86_64.tar.gz")
    if release.is_from("0.12.0"):
        release.checksums["SHA256SUM"] = release.archives()


def wamr(release: Release) -> None:
    release.tag = f"WAMR-{release.version}"
    release.is_flagged_prerelease = release.version.endswith(".0")
    if not release.is_from("1.1.2"):
        return
    mac = "macos-13"
    if release.is_from("2.4.5"):
        mac = "macos-15-intel"
    elif release.version == "2.0.0" or not release.is_from("1.3.3"):
        mac = "macos-latest"

    def pair(runner: str, ending: str) -> list[str]:
        return [f"{name}-{release.version}-x86_64-{runner}.{ending}" for name in ("iwasm", "wamrc")]

    for platform, runner in {LINUX: "ubuntu-22.04", MAC: mac}.items():
        release.add_build(platform, *pair(runner, "zip"))
        # In 2.3 these hold a dangling link and no program.
        release.decoys += pair(runner, "tar.gz")
        if release.is_from("2.2.0"):
            release.decoys.append(f"iwasm-gc-eh-{release.version}-x86_64-{runner}.zip")
    if not release.is_from("2.3.0"):
        release.decoys += pair("ubuntu-20.04", "zip")


def wabt(release: Release) -> None:
    release.tag = release.version
    if release.is_from("1.0.39"):
        targets = {LINUX: "linux-x64", LINUX_ARM: "linux-arm64", MAC_ARM: "macos-arm64"}
    elif release.is_from("1.0.38"):
        targets = {MAC_ARM: "macos-14"}
    elif release.is_from("1.0.35"):
        targets = {LINUX: "ubuntu-20.04", MAC: "macos-12", MAC_ARM: "macos-14"}
    else:
        targets = {LINUX: "ubuntu", MAC: "macos-12" if release.is_from("1.0.30") else "macos"}
    for platform, target in targets.items():
        release.add_build(platform, f"wabt-{release.version}-{target}.tar.gz")
    windows = "windows-x64" if release.is_from("1.0.39") else "windows"
    release.decoys += [f"wabt-{release.version}-{windows}.tar.gz", f"wabt-{release.version}.tar.xz"]
    release.checksums = {f"{name}.sha256": [name] for name in release.archives()}


def wavm(release: Release) -> None:
    release.tag = release.version
    release.is_flagged_prerelease = True
    if release.is_from("2026-04-05"):
        stem = "wavm-" + release.version.replace("/", "-")
        targets = ["linux-x64", "linux-aarch64", "macos-x64", "macos-arm64"]
        for platform, target in zip(PLATFORMS, targets):
            release.add_build(platform, f"{stem}-{target}.tar.gz")
        release.decoys.append(f"{stem}-windows-x64.zip")
    else:
        stem = "wavm-0.0.0-prerelease"
        release.add_build(LINUX, f"{stem}-linux.tar.gz")
        release.add_build(MAC, f"{stem}-macos.tar.gz")
        release.decoys += [f"{stem}-linux.deb", f"{stem}-windows.zip"]


def wazero(release: Release) -> None:
    release.tag = f"v{release.version}"
    stem = f"wazero_{release.version}"
    targets = ["linux_amd64", "linux_arm64", "darwin_amd64", "darwin_arm64"]
    for platform, target in zip(PLATFORMS, targets):
        release.add_build(platform, f"{stem}_{target}.tar.gz")
    release.decoys.append(f"{stem}_windows_amd64.zip")
    # The file lists itself.
    release.checksums[f"{stem}_checksums.txt"] = [f"{stem}_checksums.txt", *release.archives()]


def node(release: Release) -> None:
    release.tag = f"v{release.version}"
    targets = {LINUX: "linux-x64", LINUX_ARM: "linux-arm64", MAC: "darwin-x64"}
    if release.is_from("16.0.0"):
        targets[MAC_ARM] = "darwin-arm64"
    for platform, target in targets.items():
        release.add_build(platform, f"node-{release.tag}-{target}.tar.gz")
        release.decoys.append(f"node-{release.tag}-{target}.tar.xz")
    release.decoys += [f"node-{release.tag}-headers.tar.gz", "win-x64/node.exe"]
    release.checksums["SHASUMS256.txt"] = sorted(release.archives())


def bun(release: Release) -> None:
    release.tag = f"bun-v{release.version}"
    targets = ["linux-x64", "linux-aarch64", "darwin-x64", "darwin-aarch64"]
    for platform, target in zip(PLATFORMS, targets):
        release.add_build(platform, f"bun-{target}.zip")
        release.decoys.append(f"bun-{target}-profile.zip")
    release.decoys += ["bun-linux-x64-baseline.zip", "bun-linux-x64-musl.zip"]
    if release.is_from("1.1.0"):
        release.checksums["SHASUMS256.txt"] = sorted(release.archives())


def deno(release: Release) -> None:
    release.tag = f"v{release.version}"
    targets = {LINUX: "x86_64-unknown-linux-gnu", MAC: "x86_64-apple-darwin"}
    if release.is_from("1.6.0"):
        targets[MAC_ARM] = "aarch64-apple-darwin"
    if release.is_from("1.40.3"):
        targets[LINUX_ARM] = "aarch64-unknown-linux-gnu"
    for platform, target in targets.items():
        release.add_build(platform, f"deno-{target}.zip")
        release.decoys.append(f"denort-{target}.zip")
        if release.is_from("2.0.0"):
            release.checksums[f"deno-{target}.sha256sum"] = ["deno"]
            release.checksums[f"deno-{target}.zip.sha256sum"] = [f"deno-{target}.zip"]


def zig(release: Release) -> None:
    release.tag = release.version
    targets = ["x86_64-linux", "aarch64-linux", "x86_64-macos", "aarch64-macos"]
    for platform, target in zip(PLATFORMS, targets):
        release.add_build(platform, f"zig-{target}-{release.version}.tar.xz")


@dataclass
class Project:
    """`name` is wasmdig's name for the runtime. Only a project on GitHub has a `repository`."""

    name: str
    describe: Callable[[Release], None]
    # From this version on, wasmdig should take every build that there is.
    usable_from: str
    repository: str = ""
    former_repository: str = ""
    # Tags that are no stable release and carry no flag to say so.
    other_tags: tuple[str, ...] = ()
    # How its previews' tags end. One is made up for each x.y.0, with no flag either.
    preview_suffix: str = ""

    def release(self, version: str, published: date) -> Release:
        release = Release(version, published)
        self.describe(release)
        return release

    def releases(self) -> list[Release]:
        with (CHECKOUT / "manifests/dates.tsv").open() as file:
            rows = list(csv.DictReader(file, delimiter="\t"))
        dated = (
            self.release(row["version"], date.fromisoformat(row["date"]))
            for row in rows
            if row["runtime"] == self.name
        )
        return [release for release in dated if release.published <= LAST_DAY]

    def distractions(self, stable: list[Release]) -> list[Release]:
        """Entries that a client must skip. A preview has its release's files, a month early."""
        entries = [Release(tag, LAST_DAY, tag) for tag in self.other_tags]
        for release in stable:
            if self.preview_suffix and release.version.endswith(".0"):
                preview = self.release(release.version, release.published - timedelta(days=30))
                preview.version += self.preview_suffix
                preview.tag += self.preview_suffix
                entries.append(preview)
        return entries


PROJECTS = [
    Project("bun", bun, "0.7.1", "oven-sh/bun", "Jarred-Sumner/bun", ("canary",)),
    Project("deno", deno, "2.8.0", "denoland/deno", other_tags=("std/0.50.0", "v1.0.0-rc1")),
    Project("node", node, "14.0.0"),
    Project(
        "wamr",
        wamr,
        "1.1.2",
        "wasm-micro-runtime/wasm-micro-runtime",
        "bytecodealliance/wasm-micro-runtime",
        ("WAMR-05-18-2022", "fast-jit-06-29-2022"),
    ),
    Project("wasm2c", wabt, "1.0.33", "WebAssembly/wabt", other_tags=("binary_0xc",)),
    Project(
        "wasmedge",
        wasmedge,
        "0.8.0",
        "WasmEdge/WasmEdge",
        other_tags=("rust-sdk/0.8.1", "proxy-wasm/0.13.1"),
        preview_suffix="-rc.1",
    ),
    Project("wasmer", wasmer, "1.0.0", "wasmerio/wasmer", preview_suffix="-rc1"),
    Project(
        "wasmtime",
        wasmtime,
        "0.19.0",
        "bytecodealliance/wasmtime",
        other_tags=("dev", "cranelift-v0.60.0"),
    ),
    Project("wavm", wavm, "2020-01-17", "WAVM/WAVM", other_tags=("nightly-2019-08-28",)),
    Project("wazero", wazero, "1.0.0", "wazero/wazero", "tetratelabs/wazero", ("v1.0.0-pre.4",)),
]
ZIG = Project("zig", zig, "0.14.1")
BY_NAME = {project.name: project for project in [*PROJECTS, ZIG]}
