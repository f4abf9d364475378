"""Drives the library in a `wasmtime` wheel the way the `wasmtime` program would.

    wasmtime_wheel.py LIBRARY VERSION compile [SETTING]... MODULE OUTPUT
    wasmtime_wheel.py LIBRARY VERSION run [SETTING | --dir HOST GUEST | --env NAME VALUE]...
                                          [--allow-precompiled] MODULE [ARG]...

Settings are spelt as the program spells them, so the manifest needs one set of flags.

This calls the C API and never imports the wheel's Python package. That import takes longer than
many benchmarks, some wheels need dependencies for it, and its `Config` accepts settings that it
does not have. Every import here is paid for in each cold start, hence no `argparse` or `typing`.
"""

from __future__ import annotations

import ctypes
import os
import sys
from ctypes import byref, c_bool, c_char_p, c_int, c_size_t, c_uint8, c_void_p

EXIT_FAILURE = 1
EXIT_TRAP = 134
SIGINT = 2
STRATEGY_WINCH = 2
READ_AND_WRITE = 3
EXTERN_FUNC = 0

# Releases that changed the C API in a way that no symbol's presence reveals.
CALLS_TAKE_VECTORS = (0, 23)
STORE_CONTEXTS = (0, 28)
PREOPEN_PERMISSIONS = (27, 0)
WINCH_SELECTABLE = (45, 0)
PREOPEN_MUTABILITY = (48, 0)


class LaunchError(Exception):
    """Ends the process with a message and a status."""

    def __init__(self, message: str, status: int = EXIT_FAILURE) -> None:
        super().__init__(message)
        self.status = status


class Vector(ctypes.Structure):
    """`wasm_byte_vec_t`, and any other vector while it is empty."""

    _fields_ = (("size", c_size_t), ("data", c_char_p))

    def contents(self) -> bytes:
        # Reading `data` as a field would stop at the first zero byte.
        start = c_void_p.from_buffer(self, Vector.data.offset)
        return ctypes.string_at(start, self.size)


class Extern(ctypes.Structure):
    """`wasmtime_extern_t`, with room to spare because its union has changed size."""

    _fields_ = (("kind", c_uint8), ("of", ctypes.c_uint64 * 8))


class Options:
    """What follows the verb on the command line."""

    def __init__(self, words: list[str]) -> None:
        self.compiler = "cranelift"
        self.features: list[str] = []
        self.dirs: list[tuple[bytes, bytes]] = []
        self.env: list[tuple[bytes, bytes]] = []
        self.precompiled = False
        while words and words[0].startswith("-"):
            self.take(words.pop(0), words)
        self.operands = [os.fsencode(word) for word in words]

    def take(self, option: str, rest: list[str]) -> None:
        if option in ("--dir", "--env"):
            pair = (os.fsencode(rest.pop(0)), os.fsencode(rest.pop(0)))
            (self.dirs if option == "--dir" else self.env).append(pair)
        elif option == "--allow-precompiled":
            self.precompiled = True
        elif option == "-C" and rest[0].startswith("compiler="):
            self.compiler = rest.pop(0).partition("=")[2]
        elif option == "-W" and rest[0].endswith("=y"):
            self.features.append(rest.pop(0).partition("=")[0])
        elif option.startswith("--wasm-features="):
            self.features.extend(option.partition("=")[2].split(","))
        elif option.startswith("--enable-"):
            self.features.append(option[len("--enable-") :])
        else:
            raise LaunchError(f"unknown launcher option {option}")


class Library:
    """The C API. Nothing is freed, since the process ends with its one job."""

    def __init__(self, path: str, version: str) -> None:
        self.dll = ctypes.CDLL(path)
        self.release = tuple(int(part) for part in version.split(".")[:2])

    def has(self, name: str) -> bool:
        return hasattr(self.dll, name)

    def call(self, name: str, *args: object) -> None:
        getattr(self.dll, name)(*args)

    def pointer(self, name: str, *args: object) -> c_void_p:
        function = getattr(self.dll, name)
        function.restype = c_void_p
        return c_void_p(function(*args))

    def test(self, name: str, *args: object) -> bool:
        function = getattr(self.dll, name)
        function.restype = c_bool
        return bool(function(*args))

    def attempt(self, name: str, *args: object) -> None:
        """Calls a function that returns a `wasmtime_error_t`."""
        error = self.pointer(name, *args)
        if error:
            raise LaunchError(self.message("wasmtime_error_message", error))

    def enter_guest(self, name: str, *args: object) -> None:
        """Calls a function that runs guest code, and ends the process if the guest did."""
        trap = c_void_p()
        error = self.pointer(name, *args, byref(trap))
        status = c_int()
        # `proc_exit` arrives as a trap before 3.0, and as an error since.
        for kind, outcome in (("trap", trap), ("error", error)):
            getter = f"wasmtime_{kind}_exit_status"
            if outcome and self.has(getter) and self.test(getter, outcome, byref(status)):
                os._exit(status.value)
        if trap:
            raise LaunchError(self.message("wasm_trap_message", trap), EXIT_TRAP)
        if error:
            raise LaunchError(self.message("wasmtime_error_message", error))

    def message(self, getter: str, subject: c_void_p) -> str:
        text = Vector()
        self.call(getter, subject, byref(text))
        return text.contents().rstrip(b"\0").decode(errors="replace")


def new_engine(lib: Library, options: Options) -> c_void_p:
    config = lib.pointer("wasm_config_new")
    # Cranelift is the default. Asking for it by name makes some releases drop their compiler flags.
    if options.compiler != "cranelift":
        # An older library does not check the number, and could quietly run Cranelift.
        if options.compiler != "winch" or lib.release < WINCH_SELECTABLE:
            raise LaunchError(f"this wheel cannot apply the setting compiler={options.compiler}")
        lib.call("wasmtime_config_strategy_set", config, c_uint8(STRATEGY_WINCH))
    for feature in options.features:
        setter = f"wasmtime_config_wasm_{feature.replace('-', '_')}_set"
        if not lib.has(setter):
            raise LaunchError(f"this wheel cannot apply the setting {feature}")
        lib.call(setter, config, c_bool(True))
    return lib.pointer("wasm_engine_new_with_config", config)


def read(path: bytes) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def module_from(lib: Library, constructor: str, engine: c_void_p, data: bytes) -> c_void_p:
    module = c_void_p()
    if lib.release >= STORE_CONTEXTS:
        lib.attempt(constructor, engine, data, c_size_t(len(data)), byref(module))
    else:
        lib.attempt(constructor, engine, byref(Vector(len(data), data)), byref(module))
    return module


def compile_module(lib: Library, engine: c_void_p, wasm: bytes) -> bytes:
    module = module_from(lib, "wasmtime_module_new", engine, wasm)
    compiled = Vector()
    lib.attempt("wasmtime_module_serialize", module, byref(compiled))
    return compiled.contents()


def load_module(lib: Library, engine: c_void_p, path: bytes, precompiled: bool) -> c_void_p:
    if not precompiled:
        return module_from(lib, "wasmtime_module_new", engine, read(path))
    if not lib.has("wasmtime_module_deserialize_file"):
        return module_from(lib, "wasmtime_module_deserialize", engine, read(path))
    # This maps the file, as the program does, instead of copying it.
    module = c_void_p()
    lib.attempt("wasmtime_module_deserialize_file", engine, path, byref(module))
    return module


def strings(items: list[bytes]) -> ctypes.Array[c_char_p]:
    return (c_char_p * len(items))(*items)


def new_wasi_config(lib: Library, options: Options) -> c_void_p:
    args = [os.path.basename(options.operands[0]), *options.operands[1:]]
    names = [name for name, _ in options.env]
    values = [value for _, value in options.env]
    # Newer libraries refuse other text by a return value that older ones leave undefined.
    for text in (*args, *names, *values):
        try:
            text.decode()
        except UnicodeDecodeError:
            raise LaunchError(f"{text!r} is not UTF-8, which WASI requires") from None

    config = lib.pointer("wasi_config_new")
    lib.call("wasi_config_set_argv", config, c_size_t(len(args)), strings(args))
    lib.call("wasi_config_set_env", config, c_size_t(len(names)), strings(names), strings(values))
    for stream in ("stdin", "stdout", "stderr"):
        lib.call(f"wasi_config_inherit_{stream}", config)

    access: tuple[object, ...] = ()
    if lib.release >= PREOPEN_MUTABILITY:
        access = (c_bool(True),)
    elif lib.release >= PREOPEN_PERMISSIONS:
        access = (c_size_t(READ_AND_WRITE), c_size_t(READ_AND_WRITE))
    for host, guest in options.dirs:
        if not lib.test("wasi_config_preopen_dir", config, host, guest, *access):
            raise LaunchError(f"cannot preopen {os.fsdecode(host)}")
    return config


def start(lib: Library, engine: c_void_p, module: c_void_p, wasi: c_void_p) -> None:
    store = lib.pointer("wasmtime_store_new", engine, None, None)
    context = lib.pointer("wasmtime_store_context", store)
    lib.attempt("wasmtime_context_set_wasi", context, wasi)
    linker = lib.pointer("wasmtime_linker_new", engine)
    lib.attempt("wasmtime_linker_define_wasi", linker)
    instance = (ctypes.c_uint64 * 8)()
    lib.enter_guest("wasmtime_linker_instantiate", linker, context, module, instance)

    entry = Extern()
    name = (b"_start", c_size_t(len(b"_start")))
    found = lib.test("wasmtime_instance_export_get", context, instance, *name, byref(entry))
    if not found or entry.kind != EXTERN_FUNC:
        raise LaunchError("the module exports no _start function")
    nothing = (None, c_size_t(0))
    lib.enter_guest("wasmtime_func_call", context, entry.of, *nothing, *nothing)


def start_without_context(lib: Library, engine: c_void_p, module: c_void_p, wasi: c_void_p) -> None:
    """Does the job of `start` in the API that 0.28 replaced."""
    store = lib.pointer("wasm_store_new", engine)
    trap = c_void_p()
    calls = lib.pointer("wasi_instance_new", store, b"wasi_snapshot_preview1", wasi, byref(trap))
    if not calls:
        raise LaunchError(lib.message("wasm_trap_message", trap))
    linker = lib.pointer("wasmtime_linker_new", store)
    lib.attempt("wasmtime_linker_define_wasi", linker, calls)
    guest = byref(Vector(len(b"guest"), b"guest"))
    lib.attempt("wasmtime_linker_module", linker, guest, module)

    export = c_void_p()
    name = byref(Vector(len(b"_start"), b"_start"))
    lib.attempt("wasmtime_linker_get_one_by_name", linker, guest, name, byref(export))
    entry = lib.pointer("wasm_extern_as_func", export)
    if not entry:
        raise LaunchError("the module exports no _start function")
    nothing = (byref(Vector()),) if lib.release >= CALLS_TAKE_VECTORS else (None, c_size_t(0))
    lib.enter_guest("wasmtime_func_call", entry, *nothing, *nothing)


def main(words: list[str]) -> None:
    path, version, verb, *rest = words
    lib = Library(path, version)
    options = Options(rest)
    engine = new_engine(lib, options)
    if verb == "compile":
        source, output = options.operands
        compiled = compile_module(lib, engine, read(source))
        with open(output, "wb") as file:
            file.write(compiled)
    elif verb == "run":
        module = load_module(lib, engine, options.operands[0], options.precompiled)
        starter = start if lib.release >= STORE_CONTEXTS else start_without_context
        starter(lib, engine, module, new_wasi_config(lib, options))
    else:
        raise LaunchError(f"unknown launcher verb {verb}")


if __name__ == "__main__":
    # Python would put off an interrupt until the guest returned.
    ctypes.CDLL(None).signal(SIGINT, None)
    try:
        main(sys.argv[1:])
    except LaunchError as failure:
        print(f"Error: {failure}", file=sys.stderr, flush=True)
        os._exit(failure.status)
    # The interpreter's clean-up would only add to the measured time.
    os._exit(0)
