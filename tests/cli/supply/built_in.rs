//! The shipped manifests, against lists shaped like their upstreams'.

use serde_json::json;

use super::*;

const PLATFORMS: [&str; 4] = [
    "linux-x86_64",
    "linux-aarch64",
    "macos-x86_64",
    "macos-aarch64",
];

/// A runtime's releases, at the versions where their assets change.
struct Upstream {
    runtime: &'static str,
    repository: &'static str,
    /// The assets that are needed, with `V` for the version and `*` for the platform.
    names: &'static str,
    /// What is listed beside them.
    others: &'static str,
    /// A version, its tag, and what it calls each of [`PLATFORMS`], or `-` if it has no usable build.
    releases: &'static [&'static str],
}

const UPSTREAMS: [Upstream; 10] = [
    Upstream {
        runtime: "wasmtime",
        repository: "bytecodealliance/wasmtime",
        names: "wasmtime-vV-*.tar.xz",
        others: "wasmtime-vV-*-c-api.tar.xz wasmtime-vV-x86_64-musl.tar.xz wasmtime-vV-x86_64-windows.zip wasmtime-vV-src.tar.gz",
        releases: &[
            "0.8.0 vV x86_64-linux - x86_64-macos -",
            "0.16.0 vV x86_64-linux aarch64-linux x86_64-macos -",
            "0.36.0 vV x86_64-linux aarch64-linux x86_64-macos -",
            "0.37.0 vV x86_64-linux aarch64-linux x86_64-macos aarch64-macos",
            "46.0.0 vV x86_64-linux aarch64-linux x86_64-macos aarch64-macos",
        ],
    },
    Upstream {
        runtime: "wasmer",
        repository: "wasmerio/wasmer",
        names: "wasmer-*.tar.gz",
        others: "wasmer-linux-musl-amd64.tar.gz wasmer-windows-amd64.tar.gz wasmer-windows.exe wasmer-c-api-*.tar.gz",
        releases: &[
            "0.17.1 V linux-amd64 - darwin-amd64 -",
            "1.0.0 V linux-amd64 linux-aarch64 darwin-amd64 darwin-arm64",
            "2.2.0 V linux-amd64 - darwin-amd64 darwin-arm64",
            "2.2.1 V linux-amd64 linux-aarch64 darwin-amd64 darwin-arm64",
            "3.0.0 vV linux-amd64 linux-aarch64 darwin-amd64 darwin-arm64",
            "7.2.0 vV linux-amd64 linux-aarch64 - darwin-arm64",
        ],
    },
    Upstream {
        runtime: "wasmedge",
        repository: "WasmEdge/WasmEdge",
        names: "WasmEdge-V-*.tar.gz",
        others: "WasmEdge-plugin-wasi_crypto-V-*.tar.gz WasmEdge-runtime-only-V-*.tar.gz WasmEdge-V-ubuntu20.04_x86_64.tar.gz \
            WasmEdge-V-manylinux_2_28_x86_64.tar.gz WasmEdge-V-*_static.tar.gz WasmEdge-V-*.rpm WasmEdge-V-windows.zip SHA256SUM",
        releases: &[
            "0.8.0 V manylinux2014_x86_64 - - -",
            "0.8.2 V manylinux2014_x86_64 manylinux2014_aarch64 - -",
            "0.9.0 V manylinux2014_x86_64 manylinux2014_aarch64 darwin_x86_64 -",
            "0.14.1 V manylinux2014_x86_64 manylinux2014_aarch64 darwin_x86_64 darwin_arm64",
            "0.15.0 V manylinux_2_28_x86_64 manylinux_2_28_aarch64 darwin_x86_64 darwin_arm64",
        ],
    },
    Upstream {
        runtime: "wamr",
        repository: "wasm-micro-runtime/wasm-micro-runtime",
        names: "iwasm-V-x86_64-*.zip wamrc-V-x86_64-*.zip",
        others: "iwasm-V-x86_64-*.tar.gz wamrc-V-x86_64-*.tar.gz iwasm-gc-eh-V-x86_64-*.zip iwasm-V-x86_64-ubuntu-20.04.zip \
            iwasm-V-x86_64-windows-latest.zip wamr-lldb-V-x86_64-*.zip",
        releases: &[
            "1.1.1 WAMR-V - - - -",
            "1.1.2 WAMR-V ubuntu-22.04 - macos-latest -",
            "2.3.1 WAMR-V ubuntu-22.04 - macos-13 -",
            "2.4.5 WAMR-V ubuntu-22.04 - macos-15-intel -",
        ],
    },
    Upstream {
        runtime: "wasm2c",
        repository: "WebAssembly/wabt",
        names: "wabt-V-*.tar.gz",
        others: "wabt-V-*.tar.gz.sha256 wabt-V-windows.tar.gz wabt-V-wasi.tar.gz wabt-V.tar.xz",
        releases: &[
            "1.0.33 V ubuntu - macos -",
            "1.0.34 V ubuntu - macos-12 -",
            "1.0.35 V ubuntu-20.04 - macos-12 macos-14",
            "1.0.37 V ubuntu-20.04 - - macos-14",
            "1.0.39 V linux-x64 linux-arm64 - macos-arm64",
        ],
    },
    Upstream {
        runtime: "wavm",
        repository: "WAVM/WAVM",
        names: "wavm-0.0.0-prerelease-*.tar.gz",
        others: "wavm-0.0.0-prerelease-linux.deb wavm-0.0.0-prerelease-linux.rpm wavm-0.0.0-prerelease-windows.zip",
        releases: &[
            "nightly/2020-01-17 V linux - macos -",
            "nightly/2022-05-14 V linux - macos -",
        ],
    },
    Upstream {
        runtime: "wavm",
        repository: "WAVM/WAVM",
        names: "wavm-nightly-2026-04-05-*.tar.gz",
        others: "wavm-nightly-2026-04-05-windows-x64.zip",
        releases: &["nightly/2026-04-05 V linux-x64 linux-aarch64 macos-x64 macos-arm64"],
    },
    Upstream {
        runtime: "wazero",
        repository: "wazero/wazero",
        names: "wazero_V_*.tar.gz",
        others: "wazero_V_checksums.txt wazero_V_windows_amd64.zip wazero_V_windows_amd64.msi",
        releases: &["1.0.0 vV linux_amd64 linux_arm64 darwin_amd64 darwin_arm64"],
    },
    Upstream {
        runtime: "bun",
        repository: "oven-sh/bun",
        names: "bun-*.zip",
        others: "bun-*-profile.zip bun-*-baseline.zip bun-linux-x64-musl.zip bun-windows-x64.zip SHASUMS256.txt SHASUMS256.txt.asc",
        releases: &[
            "0.5.1 bun-vV - - - -",
            "0.5.2 bun-vV linux-x64 linux-aarch64 darwin-x64 darwin-aarch64",
        ],
    },
    Upstream {
        runtime: "deno",
        repository: "denoland/deno",
        names: "deno-*.zip",
        others: "denort-*.zip deno-*.zip.sha256sum deno-*.sha256sum deno_src.tar.gz",
        releases: &[
            "2.7.14 vV - - - -",
            "2.8.0 vV x86_64-unknown-linux-gnu aarch64-unknown-linux-gnu x86_64-apple-darwin aarch64-apple-darwin",
        ],
    },
];

/// What `install` would download for these runtimes on this platform.
fn downloads(home: &Home, specs: &str, platform: &str, lacking: &str) -> Vec<String> {
    let line = format!("install {specs} --dry-run --sources upstream --format json");
    fields(
        &home
            .run_env(
                &line,
                &[
                    ("WASMDIG_PLATFORM", platform),
                    ("WASMDIG_CPU_LACKS", lacking),
                ],
            )
            .exits(0)
            .rows(),
        "download",
    )
}

#[test]
fn each_manifest_picks_its_asset_on_each_platform_at_each_boundary() {
    for Upstream {
        runtime,
        repository,
        names,
        others,
        releases,
    } in UPSTREAMS
    {
        let home = Home::new();
        let releases: Vec<Vec<&str>> = releases
            .iter()
            .map(|release| release.split(' ').collect())
            .collect();
        let spelt = |patterns: &str, version: &str, target: &str| -> Vec<String> {
            let patterns = patterns.split_whitespace().filter(|_| target != "-");
            patterns
                .map(|pattern| pattern.replace('V', version).replace('*', target))
                .collect()
        };
        let listed = releases.iter().map(|words| {
            let all = words[2..]
                .iter()
                .flat_map(|target| spelt(&format!("{others} {names}"), words[0], target));
            let all: std::collections::BTreeSet<String> = all.collect();
            let assets = all
                .iter()
                .map(|name| json!({ "name": name, "browser_download_url": home.server.url }))
                .collect();
            let mut release =
                forge::release(&words[1].replace('V', words[0]), "2026-06-01", assets);
            release["prerelease"] = ["wavm", "wamr"].contains(&runtime).into();
            release
        });
        home.server.file(
            &format!("/repos/{repository}/releases"),
            listed.collect::<Value>().to_string().into(),
        );
        let specs = releases
            .iter()
            .map(|words| format!("{runtime}@{}", words[0]))
            .collect::<Vec<_>>()
            .join(",");
        for (index, platform) in PLATFORMS.into_iter().enumerate() {
            let expected = releases
                .iter()
                .map(|words| spelt(names, words[0], words[2 + index]).join(", "));
            let expected: Vec<String> = expected
                .map(|names| {
                    if names.is_empty() {
                        "-".to_owned()
                    } else {
                        names
                    }
                })
                .collect();
            assert_eq!(
                downloads(&home, &specs, platform, "nothing"),
                expected,
                "{runtime} on {platform}"
            );
        }
        if runtime == "bun" {
            assert_eq!(
                downloads(&home, "bun", "linux-x86_64", "avx2"),
                ["bun-linux-x64-baseline.zip"]
            );
        }
    }
}

#[test]
fn the_node_index_and_its_checksums_lead_to_a_verified_install() {
    let home = Home::new();
    let old = [
        "headers",
        "linux-arm64",
        "linux-x64",
        "linux-x64-musl",
        "osx-x64-pkg",
        "osx-x64-tar",
        "src",
        "win-x64-zip",
    ];
    let new = [&old[..], &["osx-arm64-tar"]].concat();
    let index = json!([
        { "version": "v16.0.0", "date": "2021-04-20", "files": new, "npm": "7.10.0", "lts": false, "security": false },
        { "version": "v14.17.0", "date": "2021-05-11", "files": old, "lts": "Fermium", "security": true },
        { "version": "v0.1.14", "date": "2011-08-26", "files": ["src"], "lts": false },
    ]);
    home.server
        .file("/node/index.json", index.to_string().into());
    for (platform, target) in
        PLATFORMS
            .into_iter()
            .zip(["linux-x64", "linux-arm64", "darwin-x64", "darwin-arm64"])
    {
        let older = if target == "darwin-arm64" {
            "-".to_owned()
        } else {
            format!("node-v14.17.0-{target}.tar.gz")
        };
        assert_eq!(
            downloads(&home, "node@14,node@16", platform, ""),
            [older, format!("node-v16.0.0-{target}.tar.gz")]
        );
    }
    let bytes = forge::tar_gz(&[("node-v16.0.0-darwin-arm64/bin/node", b"")]);
    let sums = format!(
        "{}  win-x64/node.exe\n{}  node-v16.0.0-darwin-arm64.tar.gz\n",
        forge::sha256(b""),
        forge::sha256(&bytes)
    );
    home.server
        .file("/node/v16.0.0/SHASUMS256.txt", sums.into());
    home.server
        .file("/node/v16.0.0/node-v16.0.0-darwin-arm64.tar.gz", bytes);
    let ran = home
        .run_env(
            "install node --as-of 2021 --format json",
            &[("WASMDIG_PLATFORM", "macos-aarch64")],
        )
        .exits(0);
    assert_eq!(
        fields(&ran.rows(), "version source verified"),
        ["16.0.0 nodejs publisher"]
    );
}

#[test]
fn the_zig_index_leads_to_the_pinned_compiler_on_the_mirror() {
    let manifest: toml::Table = include_str!("../../../manifests/toolchain/zig.toml")
        .parse()
        .unwrap();
    let version = manifest["releases"]["dates"]
        .as_table()
        .unwrap()
        .keys()
        .next()
        .unwrap();
    let home = offering(archive(""));
    home.replace(MANIFEST, "\"{program:stub}\"", "'{zig}'");
    home.server.file("/zig/index.json", b"{}".into());
    home.run(EXEC).exits(1).tells(&[
        &format!("upstream does not list {version}"),
        "pip3 or pip is not on the PATH",
    ]);

    home.age_lists();
    let mut entry = json!({ "date": "2026-06-01", "docs": "", "notes": "" });
    for target in [
        "x86_64-linux",
        "aarch64-linux",
        "x86_64-macos",
        "aarch64-macos",
        "x86_64-windows",
    ] {
        let stem = format!("zig-{target}-{version}");
        let bytes = forge::tar_xz(&[(
            &format!("{stem}/zig"),
            stub::script(&format!("echo {target}")).as_bytes(),
        )]);
        let (shasum, size) = (forge::sha256(&bytes), bytes.len().to_string());
        entry[target] = json!({ "tarball": home.server.file(&format!("/zig/{version}/{stem}.tar.xz"), bytes), "shasum": shasum, "size": size });
    }
    home.server.file(
        "/zig/index.json",
        json!({ "master": { "version": "9.0.0-dev.1", "date": "2026-12-01" }, version: entry })
            .to_string()
            .into(),
    );
    assert_eq!(
        home.run_env(EXEC, &[("WASMDIG_PLATFORM", "macos-aarch64")])
            .exits(0)
            .stdout,
        "aarch64-macos\n"
    );
    assert!(
        fields(&home.json("cache list"), "runtime verified").contains(&"zig publisher".to_owned())
    );
}

#[test]
fn the_built_in_dates_give_the_versions_of_the_study() {
    let study = [
        ("wamr", "2.1.0 2.3.1 2.4.4"),
        ("wasmedge", "0.14.0 0.14.1 0.17.0"),
        ("wasm2c", "1.0.35 1.0.37 1.0.41"),
        ("wasmer", "4.3.2 6.0.1 7.1.0"),
        ("wasmtime", "22.0.0 34.0.0 46.0.0"),
        ("wazero", "1.7.3 1.9.0 1.12.0"),
        ("node", "22.3.0 24.2.0 26.3.1"),
        ("bun", "1.1.16 1.2.17 1.3.14"),
        // The study has no figures for the nightly of 2022, which would not start.
        (
            "wavm",
            "nightly/2022-05-14 nightly/2022-05-14 nightly/2026-04-05",
        ),
    ];
    let (home, names) = (Home::new(), study.map(|(name, _)| name).join(","));
    let ran = home
        .run(&format!(
            "resolve -r {names} --as-of 2024-06-23,2025-06-23,2026-06-23 --offline --format json"
        ))
        .exits(0);
    let expected = study.iter().flat_map(|(name, versions)| {
        versions
            .split(' ')
            .map(move |version| format!("{name} {version} built-in"))
    });
    assert_eq!(
        fields(&ran.rows(), "runtime version basis"),
        expected.collect::<Vec<_>>()
    );
    assert_eq!(
        (ran.stderr.contains("warning"), home.asked().len()),
        (false, 0)
    );
}

#[test]
fn the_shipped_command_lines_change_at_their_boundaries() {
    let boundaries = [
        ("wasmtime", "13.0.0", "14.0.0", "-C cache=n", true),
        (
            "node",
            "14.21.3",
            "15.0.0",
            "--experimental-wasm-bigint",
            false,
        ),
        ("wasmedge", "0.16.1", "0.17.0", "--run-mode=aot", true),
        ("wasm2c", "1.0.36", "1.0.37", "libwasm-rt-impl.a", false),
        (
            "node",
            "19.8.1",
            "20.0.0",
            "--experimental-wasi-unstable-preview1",
            false,
        ),
    ];
    let home = Home::new();
    for (runtime, before, after, word, arrives) in boundaries {
        let uses = |version| {
            home.run(&format!(
                "runtimes {runtime}@{version} --offline --format csv"
            ))
            .exits(0)
            .stdout
            .contains(word)
        };
        assert_eq!(
            (uses(before), uses(after)),
            (!arrives, arrives),
            "{runtime}: {word}"
        );
    }
}
