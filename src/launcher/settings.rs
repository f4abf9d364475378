//! The `wasmtime` program's settings, applied to a library's configuration.
//!
//! A setting that the library has no function for is refused by name, since a figure under its
//! name would be wrong. The `unsafe` blocks rest on the same facts as those in `wasmtime.rs`.

#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char},
    fmt,
};

use anyhow::{Context, Result, bail, ensure};

use super::c_api::{Handle, Library, call};

// An older library does not check these numbers, and could quietly do something else.
const WINCH_SELECTABLE: (u64, u64) = (45, 0);
const PERF_MAP_SELECTABLE: (u64, u64) = (8, 0);

const STRATEGY_WINCH: u8 = 2;
const PROFILER_PERF_MAP: u8 = 3;
/// What the program leaves for the host above a guest's stack.
const HOST_STACK_BYTES: usize = 512 << 10;

/// One `KEY[=VALUE]` of an option such as `-O`, or an option of its own such as `--target`.
#[derive(Debug, PartialEq)]
pub struct Setting {
    pub option: &'static str,
    pub key: String,
    pub value: Option<String>,
}

impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.option, self.key)?;
        self.value
            .iter()
            .try_for_each(|value| write!(f, "={value}"))
    }
}

impl Setting {
    pub fn new(option: &'static str, text: &str) -> Self {
        let (key, value) = text.split_once('=').unzip();
        Self {
            option,
            key: key.unwrap_or(text).to_owned(),
            value: value.map(str::to_owned),
        }
    }

    fn switch(&self) -> Result<bool> {
        match self.value.as_deref() {
            None | Some("y" | "yes" | "true") => Ok(true),
            Some("n" | "no" | "false") => Ok(false),
            Some(_) => bail!("its value is `y` or `n`"),
        }
    }

    fn number(&self) -> Result<u64> {
        let digits = self.value.as_deref().unwrap_or_default().replace('_', "");
        let number = match digits.strip_prefix("0x") {
            Some(hexadecimal) => u64::from_str_radix(hexadecimal, 16),
            None => digits.parse(),
        };
        number.ok().context("its value is a whole number")
    }

    /// The number that the library has for its value.
    fn choice(&self, choices: &[(&str, u8)]) -> Result<u8> {
        let found = choices
            .iter()
            .find(|(name, _)| Some(*name) == self.value.as_deref());
        found.map(|(_, number)| *number).with_context(|| {
            let names = choices.iter().map(|(name, _)| *name).collect::<Vec<_>>();
            format!("its value is one of {}", names.join(", "))
        })
    }
}

/// What settings ask of each store, besides what they ask of the engine.
#[derive(Default)]
pub struct StoreSettings {
    fuel: Option<u64>,
    has_epochs: bool,
}

impl StoreSettings {
    pub fn apply(&self, library: &Library, context: Handle) -> Result<()> {
        if let Some(fuel) = self.fuel {
            let error = unsafe {
                call!(library, "wasmtime_context_set_fuel", (context => Handle, fuel => u64) -> Handle)
            };
            ensure!(error.is_null(), "the library refused the fuel");
        }
        // Nothing advances the epoch, so the guest pays for its checks and is never stopped.
        if self.has_epochs {
            unsafe {
                call!(library, "wasmtime_context_set_epoch_deadline", (context => Handle, 1 => u64));
            }
        }
        Ok(())
    }
}

/// A `wasm_config_t` that is being filled in.
struct Config<'a> {
    library: &'a Library,
    release: (u64, u64),
    handle: Handle,
    store: StoreSettings,
    has_pool: bool,
    is_pulley: bool,
}

impl Config<'_> {
    fn require(&self, function: &str) -> Result<()> {
        ensure!(
            self.library.has(function),
            "its library does not offer it; `--sources upstream` gets the program"
        );
        Ok(())
    }

    /// Calls `wasmtime_config_NAME_set`, whose argument must be of type `T`.
    fn set<T>(&self, name: &str, value: T) -> Result<()> {
        let setter = format!("wasmtime_config_{}_set", name.replace('-', "_"));
        self.require(&setter)?;
        unsafe { call!(self.library, &setter, (self.handle => Handle, value => T)) };
        Ok(())
    }

    /// Sets a size by its old name, which the program still takes for the new one.
    fn set_renamed(&self, setting: &Setting, new: &str) -> Result<()> {
        let size = setting.number()?;
        self.set(&setting.key, size)
            .or_else(|_| self.set(new, size))
    }

    fn optimise(&mut self, setting: &Setting) -> Result<()> {
        match setting.key.as_str() {
            "opt-level" => {
                let level = setting.choice(&[("0", 0), ("1", 1), ("2", 1), ("s", 2)])?;
                self.set("cranelift_opt_level", level)
            }
            "regalloc-algorithm" => {
                let algorithm = setting.choice(&[("backtracking", 0), ("single-pass", 1)])?;
                self.set("cranelift_regalloc_algorithm", algorithm)
            }
            key
            @ ("memory-reservation" | "memory-reservation-for-growth" | "memory-guard-size") => {
                self.set(key, setting.number()?)
            }
            key @ ("memory-may-move" | "memory-init-cow" | "signals-based-traps") => {
                self.set(key, setting.switch()?)
            }
            "static-memory-maximum-size" => self.set_renamed(setting, "memory_reservation"),
            "static-memory-guard-size" | "dynamic-memory-guard-size" => {
                self.set_renamed(setting, "memory_guard_size")
            }
            "dynamic-memory-reserved-for-growth" => {
                self.set_renamed(setting, "memory_reservation_for_growth")
            }
            key @ "static-memory-forced" => {
                let is_forced = setting.switch()?;
                self.set(key, is_forced)
                    .or_else(|_| self.set("memory_may_move", !is_forced))
            }
            "pooling-allocator" => {
                self.has_pool = setting.switch()?;
                self.require("wasmtime_pooling_allocation_strategy_set")
            }
            _ => bail!(UNKNOWN),
        }
    }

    fn generate(&self, setting: &Setting) -> Result<()> {
        match (setting.key.as_str(), setting.value.as_deref()) {
            // Asking for the default by name makes some releases drop their compiler flags.
            ("compiler", Some("cranelift")) => Ok(()),
            ("compiler", Some("winch")) if self.release >= WINCH_SELECTABLE => {
                self.set("strategy", STRATEGY_WINCH)
            }
            // A library has no cache unless it is given one.
            ("cache", _) if !setting.switch()? => Ok(()),
            (
                key @ ("parallel-compilation" | "native-unwind-info" | "cranelift-debug-verifier"),
                _,
            ) => self.set(key, setting.switch()?),
            (key, value) => {
                let flag = key.strip_prefix("cranelift-").context(UNKNOWN)?;
                self.cranelift_flag(&flag.replace('-', "_"), value)
            }
        }
    }

    /// Cranelift itself refuses a flag that it does not know, as the engine is made.
    fn cranelift_flag(&self, flag: &str, value: Option<&str>) -> Result<()> {
        self.require("wasmtime_config_cranelift_flag_set")?;
        let flag = CString::new(flag)?;
        match value.map(CString::new).transpose()? {
            Some(value) => unsafe {
                call!(self.library, "wasmtime_config_cranelift_flag_set", (
                    self.handle => Handle,
                    flag.as_ptr() => *const c_char,
                    value.as_ptr() => *const c_char,
                ));
            },
            None => unsafe {
                call!(self.library, "wasmtime_config_cranelift_flag_enable", (
                    self.handle => Handle,
                    flag.as_ptr() => *const c_char,
                ));
            },
        }
        Ok(())
    }

    fn wasm(&mut self, setting: &Setting) -> Result<()> {
        match setting.key.as_str() {
            "fuel" => {
                self.store.fuel = Some(setting.number()?);
                self.require("wasmtime_context_set_fuel")?;
                self.set("consume_fuel", true)
            }
            key @ "epoch-interruption" => {
                self.store.has_epochs = setting.switch()?;
                self.set(key, self.store.has_epochs)
            }
            key @ "max-wasm-stack" => {
                let bytes = usize::try_from(setting.number()?)?;
                if self.library.has("wasmtime_config_async_stack_size_set") {
                    self.set("async_stack_size", bytes.saturating_add(HOST_STACK_BYTES))?;
                }
                self.set(key, bytes)
            }
            "nan-canonicalization" => self.set("cranelift_nan_canonicalization", setting.switch()?),
            key @ ("shared-memory" | "gc-support") => self.set(key, setting.switch()?),
            key @ "concurrency-support" => {
                let is_on = setting.switch()?;
                // A library that was built without it has the setter too, and panics if it is asked for.
                if is_on {
                    self.require("wasmtime_config_wasm_component_model_async_set")?;
                }
                self.set(key, is_on)
            }
            proposal => {
                let name = format!("wasm_{}", proposal.replace('-', "_"));
                self.require(&format!("wasmtime_config_{name}_set"))?;
                self.set(&name, setting.switch()?)
            }
        }
    }

    fn target(&mut self, target: &str) -> Result<()> {
        const SETTER: &str = "wasmtime_config_target_set";
        self.require(SETTER)?;
        self.is_pulley = target.starts_with("pulley");
        let target = CString::new(target)?;
        let error = unsafe {
            call!(self.library, SETTER, (self.handle => Handle, target.as_ptr() => *const c_char) -> Handle)
        };
        ensure!(error.is_null(), "its library knows no such target");
        Ok(())
    }

    fn apply(&mut self, setting: &Setting) -> Result<()> {
        match (setting.option, setting.key.as_str()) {
            ("-O", _) => self.optimise(setting),
            ("-C", _) => self.generate(setting),
            ("-W", _) => self.wasm(setting),
            ("-D", key @ "debug-info") => self.set(key, setting.switch()?),
            ("--target", target) => self.target(target),
            ("--profile", "perfmap") if self.release >= PERF_MAP_SELECTABLE => {
                self.set("profiler", PROFILER_PERF_MAP)
            }
            _ => bail!(UNKNOWN),
        }
    }

    fn into_engine(self) -> Result<(Handle, StoreSettings)> {
        let Self {
            library, handle, ..
        } = self;
        if self.has_pool {
            unsafe {
                let pool = call!(library, "wasmtime_pooling_allocation_config_new", () -> Handle);
                call!(library, "wasmtime_pooling_allocation_strategy_set", (handle => Handle, pool => Handle));
            }
        }
        let engine =
            unsafe { call!(library, "wasm_engine_new_with_config", (handle => Handle) -> Handle) };
        ensure!(
            !engine.is_null(),
            "{REFUSAL}s together, as its compiler lacks one of them"
        );
        if self.is_pulley {
            let interprets =
                unsafe { call!(library, "wasmtime_engine_is_pulley", (engine => Handle) -> bool) };
            ensure!(interprets, "{REFUSAL} --target: its library has no Pulley");
        }
        Ok((engine, self.store))
    }
}

/// Manifests recognise a refusal by these words.
pub const REFUSAL: &str = "this wheel cannot apply the setting";
const UNKNOWN: &str = "only the program has it, if anything does; `--sources upstream` gets that";

/// An engine with these settings, of which a later one overrides an earlier one.
pub fn new_engine(
    library: &Library,
    release: (u64, u64),
    settings: &[Setting],
) -> Result<(Handle, StoreSettings)> {
    let mut config = Config {
        library,
        release,
        handle: unsafe { call!(library, "wasm_config_new", () -> Handle) },
        store: StoreSettings::default(),
        has_pool: false,
        is_pulley: false,
    };
    for (index, setting) in settings.iter().enumerate() {
        let overrides =
            |later: &Setting| (later.option, &later.key) == (setting.option, &setting.key);
        if !settings[index + 1..].iter().any(overrides) {
            config
                .apply(setting)
                .with_context(|| format!("{REFUSAL} {setting}"))?;
        }
    }
    config.into_engine()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_are_read_as_the_program_reads_them() {
        let setting = |text| Setting::new("-O", text);
        assert!(setting("a").switch().unwrap() && setting("a=yes").switch().unwrap());
        assert!(!setting("a=false").switch().unwrap());
        assert!(setting("a=0").switch().is_err());
        assert_eq!(setting("a=0x1_0000").number().unwrap(), 65536);
        assert_eq!(setting("a=1_000").number().unwrap(), 1000);
        assert!(setting("a=4G").number().is_err() && setting("a").number().is_err());
    }
}
