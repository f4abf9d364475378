// The entry point of a module translated by wasm2c: reads the command line and calls `_start`.
//
//     PROGRAM [--dir HOST GUEST]... [--env NAME=VALUE]... -- NAME [ARG]...

#include "wasm2c-host.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

#include "wasm-rt-exceptions.h"
#include "wasm-rt-impl.h"

// What Wasmtime gives for a trap: the status of an aborted process.
enum { EXIT_TRAP = 134 };

// A module that exports its memory replaces this definition with its own.
__attribute__((weak)) wasm_rt_memory_t *w2c_m_memory(w2c_m *instance) {
    (void)instance;
    return NULL;
}

static _Noreturn void fail(const char *what) {
    perror(what);
    exit(EXIT_FAILURE);
}

static void add_descriptor(Host *host, int native, const char *preopen) {
    u32 fd;
    if (!descriptor_add(host, native, preopen, &fd)) {
        fail("descriptor table");
    }
}

static void configure(Host *host, int argc, char **argv) {
    for (int stream = 0; stream < 3; stream++) {
        add_descriptor(host, stream, NULL);
    }
    host->env.items = calloc((size_t)argc, sizeof *host->env.items);
    if (!host->env.items) {
        fail("environment");
    }

    int at = 1;
    while (at < argc && strcmp(argv[at], "--") != 0) {
        if (strcmp(argv[at], "--dir") == 0 && at + 2 < argc) {
            int folder = open(argv[at + 1], O_RDONLY | O_DIRECTORY);
            if (folder < 0) {
                fail(argv[at + 1]);
            }
            add_descriptor(host, folder, argv[at + 2]);
            at += 3;
        } else if (strcmp(argv[at], "--env") == 0 && at + 1 < argc) {
            host->env.items[host->env.count++] = argv[at + 1];
            at += 2;
        } else {
            fprintf(stderr, "unknown or incomplete launcher option %s\n", argv[at]);
            exit(EXIT_FAILURE);
        }
    }
    if (at < argc) {
        host->args = (Strings){argv + at + 1, (u32)(argc - at - 1)};
    }
}

// wasm2c leaves out the host parameter when a module imports nothing.
typedef void (*InstantiateAlone)(w2c_m *);
typedef void (*InstantiateWithHost)(w2c_m *, Host *);

static void instantiate(w2c_m *instance, Host *host) {
    InstantiateAlone alone =
        _Generic(&wasm2c_m_instantiate, InstantiateAlone: wasm2c_m_instantiate, default: NULL);
    InstantiateWithHost with_host = _Generic(&wasm2c_m_instantiate,
        InstantiateAlone: NULL,
        InstantiateWithHost: wasm2c_m_instantiate);
    if (with_host) {
        with_host(instance, host);
    } else {
        alone(instance);
    }
}

int main(int argc, char **argv) {
    static Host host;
    static w2c_m instance;
    configure(&host, argc, argv);

    wasm_rt_init();
    wasm_rt_trap_t trap = wasm_rt_impl_try();
    if (trap != WASM_RT_TRAP_NONE) {
        fprintf(stderr, "wasm trap: %s\n", wasm_rt_strerror(trap));
        return EXIT_TRAP;
    }
    instantiate(&instance, &host);
    host.memory = w2c_m_memory(&instance);
    // 0x5F is how wasm2c spells a leading underscore.
    w2c_m_0x5Fstart(&instance);
    return EXIT_SUCCESS;
}
