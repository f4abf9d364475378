//! Reading a WebAssembly module or component: whether it is a WASI program, and what it needs.

pub mod component;

use std::{collections::BTreeSet, path::Path};

use anyhow::{Context, Result, bail, ensure};
use wasmparser::{ExternalKind, Import, Parser, Payload, TypeRef, Validator, WasmFeatures};

use crate::{
    model::{
        digest::Sha256,
        feature::{Feature, Features, ModuleKind},
        names::Named,
    },
    sys::files,
};

pub const MAX_MIB: u64 = 1024;
const WASI_MODULES: [&str; 2] = ["wasi_snapshot_preview1", "wasi_unstable"];
const WASI_CALLS: &str = "\
    args_get args_sizes_get clock_res_get clock_time_get environ_get environ_sizes_get fd_advise \
    fd_allocate fd_close fd_datasync fd_fdstat_get fd_fdstat_set_flags fd_fdstat_set_rights \
    fd_filestat_get fd_filestat_set_size fd_filestat_set_times fd_pread fd_prestat_dir_name \
    fd_prestat_get fd_pwrite fd_read fd_readdir fd_renumber fd_seek fd_sync fd_tell fd_write \
    path_create_directory path_filestat_get path_filestat_set_times path_link path_open \
    path_readlink path_remove_directory path_rename path_symlink path_unlink_file poll_oneoff \
    proc_exit proc_raise random_get sched_yield sock_accept sock_recv sock_send sock_shutdown";

/// What a program is, and what it asks of a runtime.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Facts {
    pub sha256: Sha256,
    pub needs: Features,
    /// The WASI calls that it imports, or for a component the interfaces.
    pub imports: BTreeSet<String>,
    #[serde(default)]
    pub kind: ModuleKind,
    /// Whether it is a component that makes its calls through the preview 1 adapter.
    #[serde(default)]
    pub is_adapted: bool,
}

impl Facts {
    /// For a native program, which needs nothing of a runtime.
    pub fn plain(sha256: Sha256) -> Self {
        Self {
            sha256,
            needs: Features::new(),
            imports: BTreeSet::new(),
            kind: ModuleKind::Core,
            is_adapted: false,
        }
    }
}

/// The validator's flags that belong to this feature and to no smaller one.
fn flags(feature: Feature) -> WasmFeatures {
    match feature {
        Feature::MutableGlobal => WasmFeatures::MUTABLE_GLOBAL,
        Feature::SignExtension => WasmFeatures::SIGN_EXTENSION,
        Feature::NontrappingFptoint => WasmFeatures::SATURATING_FLOAT_TO_INT,
        Feature::MultiValue => WasmFeatures::MULTI_VALUE,
        Feature::BulkMemoryOpt => WasmFeatures::BULK_MEMORY_OPT,
        Feature::BulkMemory => WasmFeatures::BULK_MEMORY - WasmFeatures::BULK_MEMORY_OPT,
        Feature::CallIndirectOverlong => WasmFeatures::CALL_INDIRECT_OVERLONG,
        Feature::ReferenceTypes => {
            WasmFeatures::REFERENCE_TYPES - WasmFeatures::CALL_INDIRECT_OVERLONG
        }
        Feature::ExtendedConst => WasmFeatures::EXTENDED_CONST,
        Feature::Simd128 => WasmFeatures::SIMD,
        Feature::RelaxedSimd => WasmFeatures::RELAXED_SIMD,
        Feature::WideArithmetic => WasmFeatures::WIDE_ARITHMETIC,
        Feature::TailCall => WasmFeatures::TAIL_CALL,
        Feature::MultiMemory => WasmFeatures::MULTI_MEMORY,
        Feature::Memory64 => WasmFeatures::MEMORY64,
        Feature::Threads => WasmFeatures::THREADS,
        Feature::Exceptions => WasmFeatures::EXCEPTIONS | WasmFeatures::LEGACY_EXCEPTIONS,
        Feature::Gc => WasmFeatures::GC | WasmFeatures::FUNCTION_REFERENCES,
        Feature::CustomPageSizes => WasmFeatures::CUSTOM_PAGE_SIZES,
    }
}

/// Takes features away, the later ones first since they build on the earlier, and keeps those
/// that the module is invalid without.
fn needs(bytes: &[u8]) -> Result<Features> {
    let validate = |features| {
        Validator::new_with_features(features)
            .validate_all(bytes)
            .map(drop)
    };
    let least = WasmFeatures::MVP | WasmFeatures::COMPONENT_MODEL;
    let mut enabled = Feature::ALL
        .iter()
        .fold(least, |all, feature| all | flags(*feature));
    if let Err(error) = validate(enabled) {
        ensure!(
            validate(WasmFeatures::all()).is_err(),
            "it uses a proposal that wasmdig cannot ask runtimes about ({error}); build it without"
        );
        let message = error.message();
        let what = if message.contains("end-of-file") || message.contains("out of bounds: ") {
            "a truncated module"
        } else {
            "not a valid module"
        };
        bail!("it is {what} ({error}); build or copy it again");
    }
    let mut needs = Features::new();
    for feature in Feature::ALL.iter().rev() {
        if validate(enabled - flags(*feature)).is_ok() {
            enabled -= flags(*feature);
        } else {
            needs.insert(*feature);
        }
    }
    Ok(needs)
}

/// Refuses a file that does not start as a module or component does, and says what it is instead.
fn check_kind(bytes: &[u8]) -> Result<()> {
    let magic = b"\0asm";
    match bytes {
        [] => bail!("it is empty"),
        _ if bytes.starts_with(magic) || magic.starts_with(bytes) => Ok(()),
        [0x7f, b'E', b'L', b'F', ..] | [0xcf, 0xfa, 0xed, 0xfe, ..] => {
            bail!("it is a native program, not a WebAssembly module; give it as the native twin")
        }
        _ if bytes.starts_with(b"version https://git-lfs") => {
            bail!("it is a Git LFS pointer, not the module; run `git lfs pull`")
        }
        _ if str::from_utf8(bytes).is_ok() => {
            bail!("it is a text file, but not WebAssembly text, which begins with `(module`")
        }
        _ => bail!("it is not a WebAssembly module"),
    }
}

pub(super) fn is_wasi_call(Import { module, name, ty }: &Import) -> bool {
    WASI_MODULES.contains(module)
        && matches!(ty, TypeRef::Func(_))
        && WASI_CALLS.split(' ').any(|call| call == *name)
}

/// The name of the WASI call that is imported. Any other import is refused.
fn wasi_call(import @ Import { module, name, .. }: Import) -> Result<String> {
    ensure!(
        is_wasi_call(&import),
        "it imports `{module}.{name}`, a missing import: only WASI preview 1 is on offer"
    );
    Ok(name.to_owned())
}

pub fn inspect_bytes(bytes: &[u8]) -> Result<Facts> {
    check_kind(bytes)?;
    let mut facts = Facts {
        needs: needs(bytes)?,
        ..Facts::plain(Sha256::of(bytes))
    };
    if Parser::is_component(bytes) {
        let world = component::world(bytes)?;
        return Ok(Facts {
            kind: world.kind,
            imports: world.imports,
            is_adapted: world.is_adapted,
            ..facts
        });
    }
    let mut has_start = false;
    for payload in Parser::new(0).parse_all(bytes) {
        match payload? {
            Payload::ImportSection(section) => {
                for import in section.into_imports() {
                    facts.imports.insert(wasi_call(import?)?);
                }
            }
            Payload::ExportSection(section) => {
                has_start = section
                    .into_iter()
                    .flatten()
                    .any(|export| export.name == "_start" && export.kind == ExternalKind::Func);
            }
            _ => {}
        }
    }
    ensure!(
        has_start,
        "it exports no `_start`, so it is a library; build it as a WASI program with a `main`"
    );
    Ok(facts)
}

pub fn inspect(path: &Path) -> Result<Facts> {
    inspect_bytes(&files::read_limited(path, MAX_MIB)?)
        .with_context(|| format!("cannot use {}", path.display()))
}
