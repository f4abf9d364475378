//! Running a command component through Wasmtime's C API. The `unsafe` blocks here rest on the same
//! two facts as those in `wasmtime.rs`.
#![allow(unsafe_code)]

use anyhow::{Result, bail, ensure};

use super::{
    c_api::{Handle, NULL, Opaque, call},
    invocation::Invocation,
    wasmtime::{Trap, Wasmtime, guest_arguments},
};

/// Before this release, WASI 0.2 has a configuration of its own, with no folders or variables.
const ONE_WASI_CONFIG: (u64, u64) = (39, 0);

/// A lookup takes any 0.2.x for this.
const INTERFACE: &str = "wasi:cli/run@0.2.0";
const VALUE_RESULT: u8 = 19;
/// How the text of an error shows that it came from the guest's code.
const TRAP_MARK: &str = "wasm trap:";

/// `wasmtime_component_val_t`, as it is when it holds a `result`.
#[derive(Default)]
#[repr(C)]
struct ResultValue {
    kind: u8,
    of: ResultUnion,
}

#[derive(Default)]
#[repr(C)]
struct ResultUnion {
    is_ok: u8,
    /// Room for the rest of the union.
    rest: Opaque,
}

impl Wasmtime {
    /// Gives the store WASI 0.2, in the way that came before [`ONE_WASI_CONFIG`].
    fn set_separate_wasi(
        &self,
        context: Handle,
        invocation: &Invocation,
        args: &[String],
    ) -> Result<()> {
        ensure!(
            invocation.dirs.is_empty() && invocation.env.is_empty(),
            "this wheel cannot apply the setting --dir or --env to a component"
        );
        let library = &self.library;
        unsafe {
            let config = call!(library, "wasmtime_wasip2_config_new", () -> Handle);
            for stream in ["stdin", "stdout", "stderr"] {
                let name = format!("wasmtime_wasip2_config_inherit_{stream}");
                call!(library, &name, (config => Handle));
            }
            for word in guest_arguments(invocation, args) {
                call!(library, "wasmtime_wasip2_config_arg", (
                    config => Handle,
                    word.as_ptr() => *const u8,
                    word.len() => usize,
                ));
            }
            call!(library, "wasmtime_context_set_wasip2", (context => Handle, config => Handle));
        }
        Ok(())
    }

    /// The place of an export, inside `parent` unless that is null.
    fn export_index(&self, component: Handle, parent: Handle, name: &str) -> Result<Handle> {
        let index = unsafe {
            call!(self.library, "wasmtime_component_get_export_index", (
                component => Handle,
                parent => Handle,
                name.as_ptr() => *const u8,
                name.len() => usize,
            ) -> Handle)
        };
        ensure!(!index.is_null(), "the component does not export {name}");
        Ok(index)
    }

    /// Like [`Self::exit_status`], for the calls that give a trap as an error.
    fn component_status(&self, error: Handle) -> Result<Option<u8>> {
        match self.exit_status(error, NULL) {
            Err(error) if error.to_string().contains(TRAP_MARK) => bail!(Trap(error.to_string())),
            outcome => outcome,
        }
    }

    pub(super) fn run_component(
        &self,
        component: Handle,
        invocation: &Invocation,
        args: &[String],
    ) -> Result<u8> {
        let library = &self.library;
        let context = self.new_context()?;
        if self.release >= ONE_WASI_CONFIG {
            self.set_wasi(context, self.new_wasi_config(invocation, args)?)?;
        } else {
            self.set_separate_wasi(context, invocation, args)?;
        }

        let mut instance = Opaque::default();
        let error = unsafe {
            let linker =
                call!(library, "wasmtime_component_linker_new", (self.engine => Handle) -> Handle);
            self.check(
                call!(library, "wasmtime_component_linker_add_wasip2", (linker => Handle) -> Handle),
            )?;
            call!(library, "wasmtime_component_linker_instantiate", (
                linker => Handle,
                context => Handle,
                component => Handle,
                &mut instance => *mut Opaque,
            ) -> Handle)
        };
        if let Some(status) = self.component_status(error)? {
            return Ok(status);
        }

        let interface = self.export_index(component, NULL, INTERFACE)?;
        let index = self.export_index(component, interface, "run")?;
        let mut entry = Opaque::default();
        let found = unsafe {
            call!(library, "wasmtime_component_instance_get_func", (
                &instance => *const Opaque,
                context => Handle,
                index => Handle,
                &mut entry => *mut Opaque,
            ) -> bool)
        };
        ensure!(found, "the component's `run` is not a function");

        let mut result = ResultValue::default();
        let error = unsafe {
            call!(library, "wasmtime_component_func_call", (
                &entry => *const Opaque,
                context => Handle,
                NULL => Handle,
                0 => usize,
                &mut result => *mut ResultValue,
                1 => usize,
            ) -> Handle)
        };
        if let Some(status) = self.component_status(error)? {
            return Ok(status);
        }
        ensure!(
            result.kind == VALUE_RESULT,
            "the component's `run` does not return a result"
        );
        Ok(u8::from(result.of.is_ok == 0))
    }
}
