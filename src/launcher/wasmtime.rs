//! Compiling and running a module through Wasmtime's C API, as the `wasmtime` program would.
//!
//! Nothing is freed, since the process ends with its one job. Every `unsafe` block here rests on
//! the same two facts: the types in a `call!` are those of Wasmtime's headers for the releases that
//! reach it, and each handle is one that the library returned and that has not been consumed.
#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char, c_int},
    path::Path,
};

use anyhow::{Result, bail, ensure};

use super::{
    c_api::{Extern, Handle, Library, NULL, Opaque, Vector, call},
    invocation::{Action, Invocation},
    settings::{StoreSettings, new_engine},
};

// These releases changed the C API in a way that no symbol's presence reveals.
const CALLS_TAKE_VECTORS: (u64, u64) = (0, 23);
const STORE_CONTEXTS: (u64, u64) = (0, 28);
const PREOPEN_PERMISSIONS: (u64, u64) = (27, 0);
const PREOPEN_MUTABILITY: (u64, u64) = (48, 0);

const READ_AND_WRITE: usize = 3;
const EXTERN_FUNC: u8 = 0;
const START: &[u8] = b"_start";
const NO_START: &str = "the module exports no _start function";

/// The guest trapped.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Trap(pub(super) String);

/// Does what the command line asks, and gives the status to exit with.
pub fn launch(invocation: &Invocation) -> Result<u8> {
    let library = Library::open(&invocation.library)?;
    let (engine, store) = new_engine(&library, invocation.release, &invocation.settings)?;
    let wasmtime = Wasmtime {
        engine,
        store,
        release: invocation.release,
        object: if invocation.is_component {
            "wasmtime_component"
        } else {
            "wasmtime_module"
        },
        library,
    };
    match &invocation.action {
        Action::Compile { output } => wasmtime.compile(&invocation.module, output).map(|()| 0),
        Action::Run { args } => {
            let module = wasmtime.load_compiled(&invocation.module)?;
            if invocation.is_component {
                return wasmtime.run_component(module, invocation, args);
            }
            let wasi = wasmtime.new_wasi_config(invocation, args)?;
            if wasmtime.release >= STORE_CONTEXTS {
                wasmtime.start(module, wasi)
            } else {
                wasmtime.start_without_context(module, wasi)
            }
        }
    }
}

/// An array of C strings.
struct Strings {
    pointers: Vec<*const c_char>,
    _owners: Vec<CString>,
}

impl Strings {
    fn new<'a>(texts: impl Iterator<Item = &'a str>) -> Result<Self> {
        let owners: Vec<CString> = texts.map(CString::new).collect::<Result<_, _>>()?;
        Ok(Self {
            pointers: owners.iter().map(|text| text.as_ptr()).collect(),
            _owners: owners,
        })
    }
}

/// The guest's arguments, after its own name.
pub(super) fn guest_arguments<'a>(
    invocation: &'a Invocation,
    args: &'a [String],
) -> impl Iterator<Item = &'a str> {
    let program = Path::new(&invocation.module).file_name();
    let program = program.and_then(|name| name.to_str());
    program.into_iter().chain(args.iter().map(String::as_str))
}

pub(super) struct Wasmtime {
    pub library: Library,
    pub release: (u64, u64),
    pub engine: Handle,
    store: StoreSettings,
    /// How the names of the functions that compile and load this kind of program begin.
    object: &'static str,
}

impl Wasmtime {
    fn message(&self, getter: &str, subject: Handle) -> Result<String> {
        let mut text = Vector::EMPTY;
        unsafe { call!(self.library, getter, (subject => Handle, &mut text => *mut Vector)) };
        let text = String::from_utf8_lossy(unsafe { text.bytes() });
        Ok(text.trim_end_matches('\0').to_owned())
    }

    /// Fails if a function returned a `wasmtime_error_t`.
    pub fn check(&self, error: Handle) -> Result<()> {
        if error.is_null() {
            return Ok(());
        }
        bail!(self.message("wasmtime_error_message", error)?)
    }

    /// The status of a guest that exited during a call, or `None` if the call returned.
    pub fn exit_status(&self, error: Handle, trap: Handle) -> Result<Option<u8>> {
        // `proc_exit` arrives as a trap before 3.0, and as an error since.
        for (getter, outcome) in [
            ("wasmtime_trap_exit_status", trap),
            ("wasmtime_error_exit_status", error),
        ] {
            if outcome.is_null() || !self.library.has(getter) {
                continue;
            }
            let mut status: c_int = 0;
            let exited = unsafe {
                call!(self.library, getter, (outcome => Handle, &mut status => *mut c_int) -> bool)
            };
            if exited {
                return Ok(Some(u8::try_from(status).unwrap_or(u8::MAX)));
            }
        }
        if !trap.is_null() {
            bail!(Trap(self.message("wasm_trap_message", trap)?));
        }
        self.check(error).map(|()| None)
    }

    fn module_from(&self, constructor: &str, bytes: &[u8]) -> Result<Handle> {
        let mut module = NULL;
        self.check(if self.release >= STORE_CONTEXTS {
            unsafe {
                call!(self.library, constructor, (
                    self.engine => Handle,
                    bytes.as_ptr() => *const u8,
                    bytes.len() => usize,
                    &mut module => *mut Handle,
                ) -> Handle)
            }
        } else {
            unsafe {
                call!(self.library, constructor, (
                    self.engine => Handle,
                    &Vector::borrowing(bytes) => *const Vector,
                    &mut module => *mut Handle,
                ) -> Handle)
            }
        })?;
        Ok(module)
    }

    fn compile(&self, source: &str, output: &str) -> Result<()> {
        let module = self.module_from(&format!("{}_new", self.object), &fs_err::read(source)?)?;
        let mut compiled = Vector::EMPTY;
        self.check(unsafe {
            call!(self.library, &format!("{}_serialize", self.object), (
                module => Handle,
                &mut compiled => *mut Vector,
            ) -> Handle)
        })?;
        Ok(fs_err::write(output, unsafe { compiled.bytes() })?)
    }

    fn load_compiled(&self, path: &str) -> Result<Handle> {
        // This maps the file, as the program does, instead of copying it.
        let mapping = format!("{}_deserialize_file", self.object);
        if !self.library.has(&mapping) {
            return self.module_from("wasmtime_module_deserialize", &fs_err::read(path)?);
        }
        let path = CString::new(path)?;
        let mut module = NULL;
        self.check(unsafe {
            call!(self.library, &mapping, (
                self.engine => Handle,
                path.as_ptr() => *const c_char,
                &mut module => *mut Handle,
            ) -> Handle)
        })?;
        Ok(module)
    }

    pub fn new_wasi_config(&self, invocation: &Invocation, args: &[String]) -> Result<Handle> {
        let argv = Strings::new(guest_arguments(invocation, args))?;
        let names = Strings::new(invocation.env.iter().map(|(name, _)| name.as_str()))?;
        let values = Strings::new(invocation.env.iter().map(|(_, value)| value.as_str()))?;

        let config = unsafe { call!(self.library, "wasi_config_new", () -> Handle) };
        // Newer libraries return whether the text was UTF-8, which it is.
        unsafe {
            call!(self.library, "wasi_config_set_argv", (
                config => Handle,
                argv.pointers.len() => usize,
                argv.pointers.as_ptr() => *const *const c_char,
            ));
            call!(self.library, "wasi_config_set_env", (
                config => Handle,
                names.pointers.len() => usize,
                names.pointers.as_ptr() => *const *const c_char,
                values.pointers.as_ptr() => *const *const c_char,
            ));
            for stream in ["stdin", "stdout", "stderr"] {
                call!(self.library, &format!("wasi_config_inherit_{stream}"), (config => Handle));
            }
        }
        for (host, guest) in &invocation.dirs {
            ensure!(self.preopen(config, host, guest)?, "cannot preopen {host}");
        }
        Ok(config)
    }

    fn preopen(&self, config: Handle, host: &str, guest: &str) -> Result<bool> {
        const NAME: &str = "wasi_config_preopen_dir";
        let host = CString::new(host)?;
        let guest = CString::new(guest)?;
        macro_rules! preopen_with {
            ($($access:tt)*) => {
                unsafe {
                    call!(self.library, NAME, (
                        config => Handle,
                        host.as_ptr() => *const c_char,
                        guest.as_ptr() => *const c_char,
                        $($access)*
                    ) -> bool)
                }
            };
        }
        Ok(if self.release >= PREOPEN_MUTABILITY {
            preopen_with!(true => bool)
        } else if self.release >= PREOPEN_PERMISSIONS {
            preopen_with!(READ_AND_WRITE => usize, READ_AND_WRITE => usize)
        } else {
            preopen_with!()
        })
    }

    /// Makes a store, and gives its context.
    pub fn new_context(&self) -> Result<Handle> {
        unsafe {
            let store = call!(self.library, "wasmtime_store_new", (
                self.engine => Handle,
                NULL => Handle,
                NULL => Handle,
            ) -> Handle);
            let context =
                call!(self.library, "wasmtime_store_context", (store => Handle) -> Handle);
            self.store.apply(&self.library, context)?;
            Ok(context)
        }
    }

    pub fn set_wasi(&self, context: Handle, wasi: Handle) -> Result<()> {
        self.check(unsafe {
            call!(self.library, "wasmtime_context_set_wasi", (
                context => Handle,
                wasi => Handle,
            ) -> Handle)
        })
    }

    /// Makes a store and a linker that have WASI, and gives the store's context and the linker.
    fn new_context_and_linker(&self, wasi: Handle) -> Result<(Handle, Handle)> {
        let library = &self.library;
        let context = self.new_context()?;
        self.set_wasi(context, wasi)?;
        unsafe {
            let linker = call!(library, "wasmtime_linker_new", (self.engine => Handle) -> Handle);
            self.check(
                call!(library, "wasmtime_linker_define_wasi", (linker => Handle) -> Handle),
            )?;
            Ok((context, linker))
        }
    }

    fn start(&self, module: Handle, wasi: Handle) -> Result<u8> {
        let (context, linker) = self.new_context_and_linker(wasi)?;
        let mut instance = Opaque::default();
        let mut trap = NULL;
        let error = unsafe {
            call!(self.library, "wasmtime_linker_instantiate", (
                linker => Handle,
                context => Handle,
                module => Handle,
                &mut instance => *mut Opaque,
                &mut trap => *mut Handle,
            ) -> Handle)
        };
        // The module's start section may already have ended the guest.
        if let Some(status) = self.exit_status(error, trap)? {
            return Ok(status);
        }

        let mut entry = Extern::default();
        let found = unsafe {
            call!(self.library, "wasmtime_instance_export_get", (
                context => Handle,
                &instance => *const Opaque,
                START.as_ptr() => *const u8,
                START.len() => usize,
                &mut entry => *mut Extern,
            ) -> bool)
        };
        ensure!(found && entry.kind == EXTERN_FUNC, NO_START);
        let error = unsafe {
            call!(self.library, "wasmtime_func_call", (
                context => Handle,
                &entry.of => *const Opaque,
                NULL => Handle,
                0 => usize,
                NULL => Handle,
                0 => usize,
                &mut trap => *mut Handle,
            ) -> Handle)
        };
        Ok(self.exit_status(error, trap)?.unwrap_or(0))
    }

    /// Links the module in the API that 0.28 replaced, and gives its `_start`.
    fn entry_without_context(&self, module: Handle, wasi: Handle) -> Result<Handle> {
        let library = &self.library;
        let guest = Vector::borrowing(b"guest");
        let mut trap = NULL;
        let mut export = NULL;
        unsafe {
            let store = call!(library, "wasm_store_new", (self.engine => Handle) -> Handle);
            let calls = call!(library, "wasi_instance_new", (
                store => Handle,
                c"wasi_snapshot_preview1".as_ptr() => *const c_char,
                wasi => Handle,
                &mut trap => *mut Handle,
            ) -> Handle);
            if calls.is_null() {
                bail!(self.message("wasm_trap_message", trap)?);
            }
            let linker = call!(library, "wasmtime_linker_new", (store => Handle) -> Handle);
            self.check(call!(library, "wasmtime_linker_define_wasi", (
                linker => Handle,
                calls => Handle,
            ) -> Handle))?;
            self.check(call!(library, "wasmtime_linker_module", (
                linker => Handle,
                &guest => *const Vector,
                module => Handle,
            ) -> Handle))?;
            self.check(call!(library, "wasmtime_linker_get_one_by_name", (
                linker => Handle,
                &guest => *const Vector,
                &Vector::borrowing(START) => *const Vector,
                &mut export => *mut Handle,
            ) -> Handle))?;
            Ok(call!(library, "wasm_extern_as_func", (export => Handle) -> Handle))
        }
    }

    /// Does the job of [`Self::start`] in the API that 0.28 replaced.
    fn start_without_context(&self, module: Handle, wasi: Handle) -> Result<u8> {
        let entry = self.entry_without_context(module, wasi)?;
        ensure!(!entry.is_null(), NO_START);
        let mut trap = NULL;
        let error = if self.release >= CALLS_TAKE_VECTORS {
            let mut results = Vector::EMPTY;
            unsafe {
                call!(self.library, "wasmtime_func_call", (
                    entry => Handle,
                    &Vector::EMPTY => *const Vector,
                    &mut results => *mut Vector,
                    &mut trap => *mut Handle,
                ) -> Handle)
            }
        } else {
            unsafe {
                call!(self.library, "wasmtime_func_call", (
                    entry => Handle,
                    NULL => Handle,
                    0 => usize,
                    NULL => Handle,
                    0 => usize,
                    &mut trap => *mut Handle,
                ) -> Handle)
            }
        };
        Ok(self.exit_status(error, trap)?.unwrap_or(0))
    }
}
