"""Packs the programs that can be had here as their upstreams pack them, for Linux on x86-64.

A real program is packed only under the version that it is. It is a package's build of that version,
so it takes along the libraries that upstream's would have inside it.
"""

from __future__ import annotations

import hashlib
import io
import json
import re
import shlex
import subprocess
import tarfile
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Callable, Dict, Tuple, Union

from catalog import BY_NAME, LAST_DAY, LINUX

IMITATIONS = Path(__file__).with_name("imitations")

# The releases of the README's dates or their stand-ins, and late ones for `doctor --releases`.
PACKAGED = {
    "bun": ["1.1.16", "1.2.17", "1.3.14", "1.5.0"],
    "deno": ["2.8.3", "2.9.10"],
    "node": ["22.3.0", "24.3.0", "26.2.0"],
    "wasm2c": ["1.0.40"],
    "wasmer": ["7.0.1"],
    "wazero": ["1.7.3", "1.9.0", "1.12.0"],
}
IMITATED = {
    "wamr": ["2.1.0", "2.3.1", "2.4.4", "2.4.5"],
    "wavm": ["nightly/2022-05-14", "nightly/2026-04-05"],
}


@dataclass
class Link:
    target: str


# What an archive holds at each path: a file or a folder, the text of a script, or a symbolic link.
Contents = Dict[str, Union[Path, str, Link]]
# The packed archives of each runtime and version, by their names.
Stock = Dict[Tuple[str, str], Dict[str, Path]]


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_zip(path: Path, contents: Contents) -> None:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, source in contents.items():
            if isinstance(source, Path):
                archive.write(source, name)
            elif isinstance(source, str):
                entry = zipfile.ZipInfo(name)
                entry.external_attr = 0o100755 << 16
                archive.writestr(entry, source)
            else:
                raise ValueError(f"no upstream puts a link such as {name} in a zip file")


def write_tar(archive: tarfile.TarFile, contents: Contents) -> None:
    with archive:
        for name, source in contents.items():
            entry = tarfile.TarInfo(name)
            if isinstance(source, Path):
                archive.add(source.resolve(strict=True), name)
            elif isinstance(source, str):
                entry.mode, entry.size = 0o755, len(source.encode())
                archive.addfile(entry, io.BytesIO(source.encode()))
            else:
                entry.type, entry.linkname = tarfile.SYMTYPE, source.target
                archive.addfile(entry)


def write_archive(path: Path, contents: Contents) -> None:
    """Compresses as lightly as the format allows. The file appears only once it is whole."""
    part = path.with_name(f"part-{path.name}")
    if path.suffix == ".zip":
        write_zip(part, contents)
    elif path.suffix == ".xz":
        write_tar(tarfile.open(part, "w:xz", preset=0), contents)  # noqa: SIM115
    else:
        write_tar(tarfile.open(part, "w:gz", compresslevel=1), contents)  # noqa: SIM115
    part.rename(path)


def under(folder: str, contents: Contents) -> Contents:
    return {f"{folder}/{name}": source for name, source in contents.items()}


def with_libraries(program: Path) -> Contents:
    """A program from conda-forge, which looks for its libraries in ../lib."""
    contents: Contents = {f"bin/{program.name}": program}
    for name, path in re.findall(r"(\S+) => (.+) \(0x", output_of("ldd", program)):
        if path.startswith(str(program.parents[1])):
            contents[f"lib/{name}"] = Path(path)
    return contents


def wabt_runtime(prefix: Path, libraries: Path) -> Contents:
    return {
        "include/wasm-rt.h": prefix / "include/wasm-rt.h",
        "include/wasm-rt-exceptions.h": prefix / "include/wasm-rt-exceptions.h",
        "share/wabt/wasm2c": prefix / "share/wabt/wasm2c",
        "lib/libwasm-rt-impl.a": libraries / "libwasm-rt-impl.a",
    }


def layout(runtime: str, version: str, program: Path) -> Contents:
    """Where upstream's archive has a program that came from a package."""
    prefix = program.parents[1]
    layouts: dict[str, Callable[[], Contents]] = {
        "bun": lambda: {"bun-linux-x64/bun": program},
        "deno": lambda: {"deno": program},
        "node": lambda: under(f"node-v{version}-linux-x64", with_libraries(program)),
        "wasm2c": lambda: under(
            f"wabt-{version}", {**with_libraries(program), **wabt_runtime(prefix, prefix / "lib")}
        ),
        "wasmer": lambda: with_libraries(program),
        "wazero": lambda: {"wazero": program},
    }
    return layouts[runtime]()


def started_by_debian(debian: Path, program: str, libraries: str) -> Contents:
    """A program of Debian 13, behind a script that starts it with that system's C library."""
    load = shlex.quote(str(debian / "load"))
    script = f'#!/bin/sh\nFIRST_LIBRARIES="${{0%/*}}/../{libraries}" exec {load} "$0.real" "$@"\n'
    return {f"bin/{program}": script, f"bin/{program}.real": debian / "root/usr/bin" / program}


def imitation(program: str, version: str, wazero: Path) -> str:
    settings = f"#!/bin/bash\nrelease={version} wazero={shlex.quote(str(wazero))}\n"
    parts = (IMITATIONS / f"{name}.sh" for name in ("common", program))
    return settings + "".join(part.read_text() for part in parts)


class Packer:
    """Fills a stock. Archives of real programs are kept in `cache` until this file changes."""

    def __init__(self, cache: Path, scratch: Path) -> None:
        self.cache = cache / hashlib.sha256(Path(__file__).read_bytes()).hexdigest()[:12]
        self.scratch = scratch
        self.stock: Stock = {}

    def add(self, runtime: str, version: str, *archives: Contents, keep: bool = True) -> None:
        names = BY_NAME[runtime].release(version, LAST_DAY).builds[LINUX]
        folder = (self.cache if keep else self.scratch) / runtime / version
        folder.mkdir(parents=True, exist_ok=True)
        for name, contents in zip(names, archives):
            if not (folder / name).exists():
                print(f"packing {runtime} {version} as {name}", flush=True)
                write_archive(folder / name, contents)
        self.stock[runtime, version] = {name: folder / name for name in names}

    def add_packages_and_imitations(self) -> None:
        wanted = [f"{name}@{version}" for name, some in PACKAGED.items() for version in some]
        install = ["wasmdig", "install", "--sources", "package,compile", "--format", "json"]
        rows = json.loads(output_of(*install, *wanted))
        programs = {(row["runtime"], row["version"]): Path(row["path"]) for row in rows}
        for (runtime, version), program in programs.items():
            self.add(runtime, version, layout(runtime, version, program))

        wazero = programs["wazero", PACKAGED["wazero"][-1]]
        for version in IMITATED["wamr"]:
            iwasm, wamrc = (imitation(name, version, wazero) for name in ("iwasm", "wamrc"))
            self.add("wamr", version, {"iwasm": iwasm}, {"wamrc": wamrc}, keep=False)
        for version in IMITATED["wavm"]:
            self.add("wavm", version, {"bin/wavm": imitation("wavm", version, wazero)}, keep=False)

    def add_debian(self, debian: Path) -> None:
        prefix = debian / "root/usr"
        libraries = prefix / "lib/x86_64-linux-gnu"

        version = (debian / "wasmedge.version").read_text().strip()
        contents = started_by_debian(debian, "wasmedge", "lib64")
        library = (libraries / "libwasmedge.so.0").resolve()
        contents["lib64/libwasmedge.so"] = Link("libwasmedge.so.0")
        contents["lib64/libwasmedge.so.0"] = Link(library.name)
        contents[f"lib64/{library.name}"] = library
        self.add("wasmedge", version, under(f"WasmEdge-{version}-Linux", contents), keep=False)

        # Like upstream's, Debian's 1.0.36 lacks two files that its runtime's sources include.
        version = (debian / "wabt.version").read_text().strip()
        contents = {**started_by_debian(debian, "wasm2c", "lib"), **wabt_runtime(prefix, libraries)}
        self.add("wasm2c", version, under(f"wabt-{version}", contents), keep=False)

    def add_zig(self, folder: Path) -> None:
        version = output_of(folder / "zig", "version").strip()
        contents: Contents = {"zig": folder / "zig", "lib": folder / "lib"}
        self.add("zig", version, under(f"zig-x86_64-linux-{version}", contents))

    def add_wasmtime(self, program: Path) -> str:
        version = output_of(program, "--version").split()[1]
        contents = under(f"wasmtime-v{version}-x86_64-linux", {"wasmtime": program})
        self.add("wasmtime", version, contents, keep=False)
        return version
