// Translates the system's error numbers, which differ between Linux and macOS, into WASI's.

#include "wasm2c-host.h"

#include <errno.h>

// WASI numbers the POSIX errors alphabetically from 1, so an error's place here is its number.
// clang-format off
static const int ERRORS[] = {
    0, E2BIG, EACCES, EADDRINUSE, EADDRNOTAVAIL, EAFNOSUPPORT, EAGAIN, EALREADY, EBADF, EBADMSG,
    EBUSY, ECANCELED, ECHILD, ECONNABORTED, ECONNREFUSED, ECONNRESET, EDEADLK, EDESTADDRREQ, EDOM,
    EDQUOT, EEXIST, EFAULT, EFBIG, EHOSTUNREACH, EIDRM, EILSEQ, EINPROGRESS, EINTR, EINVAL, EIO,
    EISCONN, EISDIR, ELOOP, EMFILE, EMLINK, EMSGSIZE, EMULTIHOP, ENAMETOOLONG, ENETDOWN, ENETRESET,
    ENETUNREACH, ENFILE, ENOBUFS, ENODEV, ENOENT, ENOEXEC, ENOLCK, ENOLINK, ENOMEM, ENOMSG,
    ENOPROTOOPT, ENOSPC, ENOSYS, ENOTCONN, ENOTDIR, ENOTEMPTY, ENOTRECOVERABLE, ENOTSOCK, ENOTSUP,
    ENOTTY, ENXIO, EOVERFLOW, EOWNERDEAD, EPERM, EPIPE, EPROTO, EPROTONOSUPPORT, EPROTOTYPE, ERANGE,
    EROFS, ESPIPE, ESRCH, ESTALE, ETIMEDOUT, ETXTBSY, EXDEV,
};
// clang-format on

#define ERROR_COUNT (sizeof ERRORS / sizeof *ERRORS)
_Static_assert(ERROR_COUNT == WASI_ENOTCAPABLE, "ENOTCAPABLE follows the last POSIX error");

u32 wasi_errno(void) {
    for (u32 number = 1; number < ERROR_COUNT; number++) {
        if (ERRORS[number] == errno) {
            return number;
        }
    }
    return WASI_EIO;
}
