"""GitHub, nodejs.org and ziglang.org on loopback, with a record of what was asked of them."""

from __future__ import annotations

import hashlib
import json
import shutil
import threading
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import lru_cache, partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Callable, Iterator
from urllib.parse import parse_qs, quote, unquote, urlsplit

from catalog import BY_NAME, PROJECTS, Release, numbers
from stock import Stock

# GitHub has no digest of an asset that was uploaded before this day.
FIRST_DIGEST = date(2025, 6, 3)
# What GitHub allows in an hour without a token.
RATE_LIMIT = 60
# The size that is listed for a file that cannot be had here.
NOMINAL_BYTES = 1_000_000
NODE_KEYS = {
    "linux-x86_64": "linux-x64",
    "linux-aarch64": "linux-arm64",
    "macos-x86_64": "osx-x64-tar",
    "macos-aarch64": "osx-arm64-tar",
}


@dataclass
class Reply:
    status: int
    body: bytes | Path = b""
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Download:
    runtime: str
    version: str
    name: str
    is_found: bool


@lru_cache(maxsize=None)
def sha256_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def as_json(value: object) -> Reply:
    return Reply(200, json.dumps(value).encode(), {"Content-Type": "application/json"})


class Upstream:
    """Lists `releases`, and serves those of their files that are in `stock`.

    With `has_moved`, every repository answers as one that was renamed does.
    """

    def __init__(
        self, releases: dict[str, list[Release]], stock: Stock, has_moved: bool = False
    ) -> None:
        self.releases = releases
        self.stock = stock
        self.has_moved = has_moved
        self.api_requests: list[str] = []
        self.index_requests: list[str] = []
        self.downloads: list[Download] = []
        self.origins: dict[str, str] = {}

    @contextmanager
    def serving(self) -> Iterator[dict[str, str]]:
        """Runs each site on a port of its own, and gives the variables that lead wasmdig there."""
        sites = {
            "api": self.api,
            "github": self.github,
            "storage": self.storage,
            "node": self.node,
            "zig": self.zig,
        }
        with ExitStack() as stack:
            for name, site in sites.items():
                server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, site))
                stack.enter_context(server)
                threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
                stack.callback(server.shutdown)
                self.origins[name] = f"http://127.0.0.1:{server.server_port}"
            yield {
                "WASMDIG_GITHUB_API": self.origins["api"],
                "WASMDIG_NODE_MIRROR": self.origins["node"] + "/dist",
                "WASMDIG_ZIG_MIRROR": self.origins["zig"] + "/download",
            }

    def packed(self, runtime: str, release: Release, name: str) -> Path | None:
        return self.stock.get((runtime, release.version), {}).get(name)

    def sha256(self, runtime: str, release: Release, name: str) -> str:
        path = self.packed(runtime, release, name)
        return sha256_of(path) if path else hashlib.sha256(name.encode()).hexdigest()

    def size(self, runtime: str, release: Release, name: str) -> int:
        path = self.packed(runtime, release, name)
        return path.stat().st_size if path else NOMINAL_BYTES

    def file(self, runtime: str, tag: str, name: str) -> Reply:
        release = next(release for release in self.releases[runtime] if release.tag == tag)
        body: bytes | Path | None = self.packed(runtime, release, name)
        if name in release.checksums:
            covered = release.checksums[name]
            lines = "\n".join(f"{self.sha256(runtime, release, one)}  {one}" for one in covered)
            # A copy of Bun's has been seen without its last newline.
            body = (lines if runtime == "bun" else lines + "\n").encode()
        self.downloads.append(Download(runtime, release.version, name, body is not None))
        return Reply(404) if body is None else Reply(200, body)

    def api(self, target: str) -> Reply:
        self.api_requests.append(target)
        remaining = RATE_LIMIT - len(self.api_requests)
        reply = self.listing(target) if remaining >= 0 else Reply(403, b"API rate limit exceeded")
        reply.headers["x-ratelimit-limit"] = str(RATE_LIMIT)
        reply.headers["x-ratelimit-remaining"] = str(max(remaining, 0))
        return reply

    def listing(self, target: str) -> Reply:
        address = urlsplit(target)
        for number, project in enumerate(PROJECTS):
            by_number = f"/repositories/{number}/releases"
            current = f"/repos/{project.repository}/releases"
            former = f"/repos/{project.former_repository}/releases"
            if address.path == former or (address.path == current and self.has_moved):
                location = f"{self.origins['api']}{by_number}?{address.query}"
                return Reply(301, headers={"Location": location})
            if address.path in (current, by_number):
                return self.page(project.name, by_number, parse_qs(address.query))
        return Reply(404, b'{"message": "Not Found"}')

    def page(self, runtime: str, path: str, query: dict[str, list[str]]) -> Reply:
        size = min(int(query.get("per_page", ["30"])[0]), 100)
        number = int(query.get("page", ["1"])[0])
        # Newest first, which puts a backport ahead of a higher version.
        releases = sorted(self.releases[runtime], key=lambda one: one.published, reverse=True)
        shown = releases[(number - 1) * size : number * size]
        reply = as_json([self.entry(runtime, release) for release in shown])
        last = -(-len(releases) // size)
        pages = {"prev": number - 1, "next": number + 1, "last": last, "first": 1}
        links = [
            f'<{self.origins["api"]}{path}?per_page={size}&page={page}>; rel="{relation}"'
            for relation, page in pages.items()
            if 1 <= page <= last and page != number
        ]
        if links:
            reply.headers["Link"] = ", ".join(links)
        return reply

    def entry(self, runtime: str, release: Release) -> dict[str, object]:
        repository = BY_NAME[runtime].repository
        folder = f"{self.origins['github']}/{repository}/releases/download"
        has_digests = release.published >= FIRST_DIGEST
        assets = [
            {
                "name": name,
                "size": self.size(runtime, release, name),
                "digest": f"sha256:{self.sha256(runtime, release, name)}" if has_digests else None,
                "browser_download_url": f"{folder}/{quote(release.tag, safe='')}/{name}",
            }
            for name in sorted([*release.archives(), *release.checksums])
        ]
        return {
            "tag_name": release.tag,
            "draft": False,
            "prerelease": release.is_flagged_prerelease,
            # This is the day of the release's commit, which can be weeks earlier.
            "created_at": f"{release.published - timedelta(days=20)}T12:00:00Z",
            "published_at": f"{release.published}T12:00:00Z",
            "assets": assets,
        }

    def github(self, target: str) -> Reply:
        """Sends a download on to another host, at an address that does not end in its name."""
        repository, _, rest = target[1:].partition("/releases/download/")
        runtime = next(project.name for project in PROJECTS if project.repository == repository)
        tag, name = rest.split("/")
        query = f"runtime={runtime}&name={name}&tag={tag}"
        return Reply(302, headers={"Location": f"{self.origins['storage']}/asset?{query}"})

    def storage(self, target: str) -> Reply:
        query = parse_qs(urlsplit(target).query)
        return self.file(query["runtime"][0], query["tag"][0], query["name"][0])

    def node(self, target: str) -> Reply:
        if target != "/dist/index.json":
            _, _, tag, name = unquote(target).split("/", 3)
            return self.file("node", tag, name)
        self.index_requests.append("node")
        releases = sorted(self.releases["node"], key=lambda one: numbers(one.version), reverse=True)
        entries = [
            {
                "version": release.tag,
                "date": str(release.published),
                "files": ["headers", *map(NODE_KEYS.get, release.builds), "osx-x64-pkg", "src"],
                "lts": release.version.startswith("22.2") and "Jod",
                "security": False,
            }
            for release in releases
        ]
        return as_json(entries)

    def zig(self, target: str) -> Reply:
        if target != "/download/index.json":
            _, _, tag, name = target.split("/", 3)
            return self.file("zig", tag, name)
        self.index_requests.append("zig")
        index: dict[str, object] = {}
        for release in self.releases["zig"]:
            entry: dict[str, object] = {"version": release.version, "date": str(release.published)}
            for platform, (name,) in release.builds.items():
                system, architecture = platform.split("-")
                entry[f"{architecture}-{system}"] = {
                    "tarball": f"{self.origins['zig']}/download/{release.tag}/{name}",
                    "shasum": self.sha256("zig", release, name),
                    "size": str(self.size("zig", release, name)),
                }
            index["master"] = {"version": f"{release.version}-dev.1", "date": entry["date"]}
            index[release.tag] = entry
        return as_json(index)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, site: Callable[[str], Reply], *connection: object) -> None:
        self.site = site
        super().__init__(*connection)  # type: ignore[arg-type]

    def do_GET(self) -> None:
        reply = self.site(self.path) if "User-Agent" in self.headers else Reply(403)
        body = reply.body
        self.send_response(reply.status)
        for name, value in reply.headers.items():
            self.send_header(name, value)
        size = body.stat().st_size if isinstance(body, Path) else len(body)
        self.send_header("Content-Length", str(size))
        self.end_headers()
        if isinstance(body, Path):
            with body.open("rb") as file:
                shutil.copyfileobj(file, self.wfile)
        else:
            self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """Requests are recorded by `Upstream`, and not printed."""
