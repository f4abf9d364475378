// What the parts of the WASI preview 1 host for wasm2c share: its state and checked access to
// guest memory.
//
// wabt ships no WASI, so figures for WASI calls under wasm2c describe this host: one POSIX call
// for each where that is possible. It is no sandbox, as symbolic links can leave a preopen.
// Guest values are copied as they are, since every supported platform is little-endian.

#ifndef WASM2C_HOST_H
#define WASM2C_HOST_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

// wasm2c's output declares each import, so the compiler checks our definitions against it.
#include "module.h"

#define WASI_CALL(name) w2c_wasi__snapshot__preview1_##name

// The errors that the host raises itself; `wasi_errno` translates the system's.
enum {
    WASI_SUCCESS = 0,
    WASI_EBADF = 8,
    WASI_EFAULT = 21,
    WASI_EINVAL = 28,
    WASI_EIO = 29,
    WASI_ENAMETOOLONG = 37,
    WASI_ENOMEM = 48,
    WASI_ENOTSUP = 58,
    WASI_ENOTCAPABLE = 76,
};

enum {
    WASI_FDFLAG_APPEND = 1,
    WASI_FDFLAG_DSYNC = 2,
    WASI_FDFLAG_NONBLOCK = 4,
    WASI_FDFLAG_RSYNC = 8,
    WASI_FDFLAG_SYNC = 16,
};

#define WASI_RIGHT_READ (UINT64_C(1) << 1)
#define WASI_RIGHT_SEEK (UINT64_C(1) << 2)
#define WASI_RIGHT_TELL (UINT64_C(1) << 5)
#define WASI_RIGHT_WRITE (UINT64_C(1) << 6)
#define WASI_RIGHTS_ALL ((UINT64_C(1) << 30) - 1)

#define NANOSECONDS_PER_SECOND UINT64_C(1000000000)

typedef struct {
    // Negative in a free slot.
    int native;
    // The guest's name for a preopened folder, and otherwise null.
    const char *preopen;
} Descriptor;

typedef struct {
    char **items;
    u32 count;
} Strings;

typedef struct w2c_wasi__snapshot__preview1 {
    // Null until the module is instantiated, and for good if it exports no memory.
    wasm_rt_memory_t *memory;
    Strings args;
    Strings env;
    Descriptor *descriptors;
    u32 descriptor_count;
    // No slot below this one is free, which spares `descriptor_add` a scan.
    u32 first_free;
} Host;

// The WASI counterpart of `errno`.
u32 wasi_errno(void);

// The WASI result of a system call that returns a negative number on failure.
static inline u32 wasi_result(int64_t result) { return result < 0 ? wasi_errno() : WASI_SUCCESS; }

// Gives `native` the lowest free guest descriptor. False when memory runs out.
bool descriptor_add(Host *host, int native, const char *preopen, u32 *fd);

// The system's descriptor behind `fd`, or -1, which system calls answer with EBADF.
static inline int descriptor_native(const Host *host, u32 fd) {
    return fd < host->descriptor_count ? host->descriptors[fd].native : -1;
}

struct stat;
u8 wasi_filetype(const struct stat *status);
u32 store_filestat(Host *host, u32 at, const struct stat *status);

// Null unless all `length` bytes at `at` lie in guest memory.
static inline u8 *guest_bytes(const Host *host, u64 at, u64 length) {
    if (!host->memory || at > host->memory->size || length > host->memory->size - at) {
        return NULL;
    }
    return host->memory->data + at;
}

static inline u32 guest_store(Host *host, u64 at, const void *value, u64 length) {
    u8 *target = guest_bytes(host, at, length);
    if (!target) {
        return WASI_EFAULT;
    }
    memcpy(target, value, length);
    return WASI_SUCCESS;
}

static inline u32 guest_store_u32(Host *host, u64 at, u32 value) {
    return guest_store(host, at, &value, sizeof value);
}

static inline u32 guest_store_u64(Host *host, u64 at, u64 value) {
    return guest_store(host, at, &value, sizeof value);
}

#endif
