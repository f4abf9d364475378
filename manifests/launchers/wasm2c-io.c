// WASI calls on the contents of an open file: reading, writing, seeking, resizing and syncing.

#include "wasm2c-host.h"

#include <sys/uio.h>
#include <unistd.h>

// IOV_MAX on Linux and macOS. Further buffers are left for the guest's next call, as a transfer
// may always be short.
enum { MAX_BUFFERS = 1024 };

typedef enum { READ, WRITE, READ_AT, WRITE_AT } Transfer;

static ssize_t system_transfer(Transfer kind, int native, const struct iovec *buffers, int count,
                               off_t offset) {
    switch (kind) {
    case READ:
        return readv(native, buffers, count);
    case WRITE:
        return writev(native, buffers, count);
    case READ_AT:
        return preadv(native, buffers, count, offset);
    default:
        return pwritev(native, buffers, count, offset);
    }
}

static u32 transfer(Host *host, Transfer kind, u32 fd, u32 list_at, u32 count, u64 offset,
                    u32 done_at) {
    struct {
        u32 at;
        u32 length;
    } entry;
    const u8 *list = guest_bytes(host, list_at, (u64)count * sizeof entry);
    if (!list || !guest_bytes(host, done_at, sizeof(u32))) {
        return WASI_EFAULT;
    }

    struct iovec buffers[MAX_BUFFERS];
    u32 used = 0;
    for (; used < count && used < MAX_BUFFERS; used++) {
        memcpy(&entry, list + used * sizeof entry, sizeof entry);
        buffers[used] = (struct iovec){guest_bytes(host, entry.at, entry.length), entry.length};
        if (!buffers[used].iov_base) {
            return WASI_EFAULT;
        }
    }
    // macOS refuses an empty list.
    if (used == 0) {
        buffers[used++] = (struct iovec){&entry, 0};
    }

    int native = descriptor_native(host, fd);
    ssize_t done = system_transfer(kind, native, buffers, (int)used, (off_t)offset);
    return done < 0 ? wasi_errno() : guest_store_u32(host, done_at, (u32)done);
}

u32 WASI_CALL(fd_read)(Host *host, u32 fd, u32 list_at, u32 count, u32 done_at) {
    return transfer(host, READ, fd, list_at, count, 0, done_at);
}

u32 WASI_CALL(fd_write)(Host *host, u32 fd, u32 list_at, u32 count, u32 done_at) {
    return transfer(host, WRITE, fd, list_at, count, 0, done_at);
}

u32 WASI_CALL(fd_pread)(Host *host, u32 fd, u32 list_at, u32 count, u64 offset, u32 done_at) {
    return transfer(host, READ_AT, fd, list_at, count, offset, done_at);
}

u32 WASI_CALL(fd_pwrite)(Host *host, u32 fd, u32 list_at, u32 count, u64 offset, u32 done_at) {
    return transfer(host, WRITE_AT, fd, list_at, count, offset, done_at);
}

static u32 seek(Host *host, u32 fd, off_t offset, int whence, u32 position_at) {
    off_t position = lseek(descriptor_native(host, fd), offset, whence);
    return position < 0 ? wasi_errno() : guest_store_u64(host, position_at, (u64)position);
}

u32 WASI_CALL(fd_seek)(Host *host, u32 fd, u64 offset, u32 whence, u32 position_at) {
    static const int WHENCES[] = {SEEK_SET, SEEK_CUR, SEEK_END};
    if (whence >= sizeof WHENCES / sizeof *WHENCES) {
        return WASI_EINVAL;
    }
    return seek(host, fd, (off_t)offset, WHENCES[whence], position_at);
}

u32 WASI_CALL(fd_tell)(Host *host, u32 fd, u32 position_at) {
    return seek(host, fd, 0, SEEK_CUR, position_at);
}

u32 WASI_CALL(fd_filestat_set_size)(Host *host, u32 fd, u64 size) {
    return wasi_result(ftruncate(descriptor_native(host, fd), (off_t)size));
}

u32 WASI_CALL(fd_sync)(Host *host, u32 fd) {
    return wasi_result(fsync(descriptor_native(host, fd)));
}

u32 WASI_CALL(fd_datasync)(Host *host, u32 fd) {
#ifdef __APPLE__
    return wasi_result(fsync(descriptor_native(host, fd)));
#else
    return wasi_result(fdatasync(descriptor_native(host, fd)));
#endif
}
