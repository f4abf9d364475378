//! Loading Wasmtime's C API, and the types that cross it.
#![allow(unsafe_code)]

use std::{ffi::c_void, mem::ManuallyDrop, ptr, slice};

use anyhow::{Context, Result};

/// A pointer to one of the library's own objects.
pub type Handle = *mut c_void;

pub const NULL: Handle = ptr::null_mut();

/// `wasm_byte_vec_t`, and any other vector while it is empty.
#[repr(C)]
pub struct Vector {
    size: usize,
    data: *const u8,
}

impl Vector {
    pub const EMPTY: Self = Self {
        size: 0,
        data: ptr::null(),
    };

    /// A vector that points into `bytes`, which must outlive its use.
    pub fn borrowing(bytes: &[u8]) -> Self {
        Self {
            size: bytes.len(),
            data: bytes.as_ptr(),
        }
    }

    /// # Safety
    ///
    /// The vector must be empty, or the library must have filled it in.
    pub unsafe fn bytes(&self) -> &[u8] {
        if self.data.is_null() {
            return &[];
        }
        // SAFETY: the library gave `size` bytes at `data`, and nothing is ever freed.
        unsafe { slice::from_raw_parts(self.data, self.size) }
    }
}

/// Room for an instance or a function, whose sizes have changed between releases.
pub type Opaque = [u64; 8];

/// `wasmtime_extern_t`.
#[derive(Default)]
#[repr(C)]
pub struct Extern {
    pub kind: u8,
    pub of: Opaque,
}

/// The loaded library. It stays loaded, as its threads may run until the process ends.
pub struct Library(ManuallyDrop<libloading::Library>);

impl Library {
    pub fn open(path: &str) -> Result<Self> {
        // SAFETY: the library is the runtime that the user asked to run.
        let library = unsafe { libloading::Library::new(path) };
        let library = library.with_context(|| format!("cannot load {path}"))?;
        Ok(Self(ManuallyDrop::new(library)))
    }

    pub fn has(&self, name: &str) -> bool {
        // SAFETY: the address is not used.
        unsafe { self.function::<Handle>(name) }.is_ok()
    }

    /// # Safety
    ///
    /// `F` must be the type of the function of this name.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller vouches for the type, and the library is never unloaded.
        let symbol = unsafe { self.0.get::<F>(name.as_bytes()) };
        Ok(*symbol.with_context(|| format!("this wheel's library has no {name}"))?)
    }
}

/// Calls a function of the library by name. Each argument is given with its C type, and those
/// types must be the ones that this release of the library declares.
macro_rules! call {
    ($library:expr, $name:expr, ($($value:expr => $type:ty),* $(,)?) $(-> $output:ty)?) => {
        $library.function::<unsafe extern "C" fn($($type),*) $(-> $output)?>($name)?($($value),*)
    };
}

pub(super) use call;
