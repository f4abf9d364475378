// Preloaded to stand in for a network file system. SHARE says which fault it has.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/vfs.h>

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
#define NFS 0x6969

static int share_is(const char *fault) {
    const char *chosen = getenv("SHARE");
    return chosen != NULL && strcmp(chosen, fault) == 0;
}

void *mmap64(void *address, size_t length, int protection, int flags, int fd, off64_t offset) {
    if (fd >= 0 && (flags & MAP_SHARED) && !share_is("nfs")) {
        errno = ENODEV;
        return MAP_FAILED;
    }
    return REAL(mmap64)(address, length, protection, flags, fd, offset);
}

int fcntl64(int fd, int command, ...) {
    va_list rest;
    va_start(rest, command);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if ((command == F_SETLK || command == F_GETLK) && share_is("no-locks")) {
        errno = ENOLCK;
        return -1;
    }
    return REAL(fcntl64)(fd, command, argument);
}

int statfs64(const char *path, struct statfs64 *facts) {
    int outcome = REAL(statfs64)(path, facts);
    if (share_is("nfs")) {
        facts->f_type = NFS;
    }
    return outcome;
}

void *mmap(void *, size_t, int, int, int, off_t) __attribute__((alias("mmap64")));
int fcntl(int, int, ...) __attribute__((alias("fcntl64")));
