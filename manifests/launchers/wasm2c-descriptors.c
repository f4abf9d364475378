// The guest's descriptor table, and the WASI calls that describe or close a descriptor.

#include "wasm2c-host.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef __APPLE__
#define st_atim st_atimespec
#define st_mtim st_mtimespec
#define st_ctim st_ctimespec
#endif

enum {
    FILETYPE_UNKNOWN = 0,
    FILETYPE_BLOCK_DEVICE = 1,
    FILETYPE_CHARACTER_DEVICE = 2,
    FILETYPE_DIRECTORY = 3,
    FILETYPE_REGULAR_FILE = 4,
    FILETYPE_SOCKET_STREAM = 6,
    FILETYPE_SYMBOLIC_LINK = 7,
};

bool descriptor_add(Host *host, int native, const char *preopen, u32 *fd) {
    u32 slot = host->first_free;
    while (descriptor_native(host, slot) >= 0) {
        slot++;
    }
    if (slot == host->descriptor_count) {
        u32 count = slot ? slot * 2 : 16;
        Descriptor *grown = realloc(host->descriptors, count * sizeof *grown);
        if (!grown) {
            return false;
        }
        for (u32 added = slot; added < count; added++) {
            grown[added] = (Descriptor){-1, NULL};
        }
        host->descriptors = grown;
        host->descriptor_count = count;
    }
    host->descriptors[slot] = (Descriptor){native, preopen};
    host->first_free = slot + 1;
    *fd = slot;
    return true;
}

u32 WASI_CALL(fd_close)(Host *host, u32 fd) {
    int native = descriptor_native(host, fd);
    if (native < 0) {
        return WASI_EBADF;
    }
    host->descriptors[fd] = (Descriptor){-1, NULL};
    if (fd < host->first_free) {
        host->first_free = fd;
    }
    // The host still needs its standard error to report a trap.
    return native == STDERR_FILENO ? WASI_SUCCESS : wasi_result(close(native));
}

static const char *preopen_name(const Host *host, u32 fd) {
    return fd < host->descriptor_count ? host->descriptors[fd].preopen : NULL;
}

u32 WASI_CALL(fd_prestat_get)(Host *host, u32 fd, u32 prestat_at) {
    enum { PREOPEN_DIRECTORY = 0 };
    const char *name = preopen_name(host, fd);
    if (!name) {
        return WASI_EBADF;
    }
    u32 prestat[] = {PREOPEN_DIRECTORY, (u32)strlen(name)};
    return guest_store(host, prestat_at, prestat, sizeof prestat);
}

u32 WASI_CALL(fd_prestat_dir_name)(Host *host, u32 fd, u32 name_at, u32 capacity) {
    const char *name = preopen_name(host, fd);
    if (!name) {
        return WASI_EBADF;
    }
    size_t length = strlen(name);
    return length > capacity ? WASI_ENAMETOOLONG : guest_store(host, name_at, name, length);
}

u8 wasi_filetype(const struct stat *status) {
    switch (status->st_mode & S_IFMT) {
    case S_IFBLK:
        return FILETYPE_BLOCK_DEVICE;
    case S_IFCHR:
        return FILETYPE_CHARACTER_DEVICE;
    case S_IFDIR:
        return FILETYPE_DIRECTORY;
    case S_IFREG:
        return FILETYPE_REGULAR_FILE;
    case S_IFSOCK:
        return FILETYPE_SOCKET_STREAM;
    case S_IFLNK:
        return FILETYPE_SYMBOLIC_LINK;
    default:
        return FILETYPE_UNKNOWN;
    }
}

static u64 nanoseconds(struct timespec time) {
    return (u64)time.tv_sec * NANOSECONDS_PER_SECOND + (u64)time.tv_nsec;
}

u32 store_filestat(Host *host, u32 at, const struct stat *status) {
    u64 filestat[] = {
        (u64)status->st_dev,          status->st_ino,
        wasi_filetype(status),        status->st_nlink,
        (u64)status->st_size,         nanoseconds(status->st_atim),
        nanoseconds(status->st_mtim), nanoseconds(status->st_ctim),
    };
    return guest_store(host, at, filestat, sizeof filestat);
}

u32 WASI_CALL(fd_filestat_get)(Host *host, u32 fd, u32 filestat_at) {
    struct stat status;
    if (fstat(descriptor_native(host, fd), &status) < 0) {
        return wasi_errno();
    }
    return store_filestat(host, filestat_at, &status);
}

u32 WASI_CALL(fd_fdstat_get)(Host *host, u32 fd, u32 fdstat_at) {
    int native = descriptor_native(host, fd);
    int flags = fcntl(native, F_GETFL);
    struct stat status;
    if (flags < 0 || fstat(native, &status) < 0) {
        return wasi_errno();
    }

    // Rights are not enforced, but the guest's libc reads the access mode from them, and takes
    // a character device that cannot seek for a terminal.
    u64 rights = WASI_RIGHTS_ALL;
    if ((flags & O_ACCMODE) == O_RDONLY) {
        rights &= ~WASI_RIGHT_WRITE;
    } else if ((flags & O_ACCMODE) == O_WRONLY) {
        rights &= ~WASI_RIGHT_READ;
    }
    if (S_ISCHR(status.st_mode) && isatty(native)) {
        rights &= ~(WASI_RIGHT_SEEK | WASI_RIGHT_TELL);
    }
    u64 fdflags = (flags & O_APPEND ? WASI_FDFLAG_APPEND : 0) |
                  (flags & O_NONBLOCK ? WASI_FDFLAG_NONBLOCK : 0);
    u64 fdstat[] = {wasi_filetype(&status) | fdflags << 16, rights, WASI_RIGHTS_ALL};
    return guest_store(host, fdstat_at, fdstat, sizeof fdstat);
}

u32 WASI_CALL(fd_fdstat_set_flags)(Host *host, u32 fd, u32 fdflags) {
    if (fdflags & ~(u32)(WASI_FDFLAG_APPEND | WASI_FDFLAG_NONBLOCK)) {
        return WASI_ENOTSUP;
    }
    int flags = (fdflags & WASI_FDFLAG_APPEND ? O_APPEND : 0) |
                (fdflags & WASI_FDFLAG_NONBLOCK ? O_NONBLOCK : 0);
    return wasi_result(fcntl(descriptor_native(host, fd), F_SETFL, flags));
}
