/* Owns what every program of this suite needs: its own arguments, checks, and whole transfers. */
#ifndef SUPPORT_H
#define SUPPORT_H

#include <fcntl.h>
#include <sys/stat.h>

#include "wasmdig.h"

static inline void require(int holds, const char *failure) {
    if (!holds)
        wasmdig_fail(failure);
}

/* For system calls, where the error number is what tells one runtime's fault from another's. */
static inline void require_call(int succeeded, const char *call) {
    if (!succeeded) {
        char message[128];
        snprintf(message, sizeof message, "%s: %s", call, strerror(errno));
        wasmdig_fail(message);
    }
}

/* The harness takes the first two arguments, so a program's own start at 3. */
static inline size_t number_argument(int argc, char **argv, int index) {
    require(index < argc && atoi(argv[index]) > 0, "expected a positive number as an argument");
    return (size_t)atoi(argv[index]);
}

/* Whether the program's argument names the first of its two forms. */
static inline int is_form(int argc, char **argv, const char *first, const char *second) {
    require(argc > 3 && (strcmp(argv[3], first) == 0 || strcmp(argv[3], second) == 0),
            "the third argument names no form of this program");
    return strcmp(argv[3], first) == 0;
}

/* Some CPUs copy many times slower to a buffer that starts just past a page's start, as malloc's
 * often do. Left to chance, that would pass for a difference between native and WebAssembly. */
enum { BUFFER_ALIGNMENT = 64 };

static inline char *allocate(size_t size) {
    size_t lines = (size + BUFFER_ALIGNMENT - 1) / BUFFER_ALIGNMENT;
    char *block = aligned_alloc(BUFFER_ALIGNMENT, lines * BUFFER_ALIGNMENT);
    require(block != NULL, "out of memory");
    return memset(block, 0, size);
}

/* Makes relative paths mean the process's scratch folder, as they already do natively.
 *
 * Wasmer keeps new files under "/" in memory, even when a host folder is mapped there, and would
 * seem to beat the kernel. Only a folder mapped elsewhere is real, so "/scratch" is preferred. Its
 * own root shows by the "/dev" in it, and is refused. */
static inline void enter_scratch(void) {
#ifdef __wasi__
    struct stat status;
    require(chdir("/scratch") == 0 || stat("/dev", &status) != 0,
            "the runtime keeps files in memory: preopen the scratch folder as /scratch");
#endif
}

static inline int open_file(const char *path, int flags) {
    int fd = open(path, flags, 0600);
    require_call(fd >= 0, "open");
    return fd;
}

static inline void close_file(int fd) { require_call(close(fd) == 0, "close"); }

static inline void seek_to(int fd, off_t offset) {
    require_call(lseek(fd, offset, SEEK_SET) >= 0, "lseek");
}

static inline off_t size_by_path(const char *path) {
    struct stat status;
    require_call(stat(path, &status) == 0, "stat");
    return status.st_size;
}

static inline off_t size_by_descriptor(int fd) {
    struct stat status;
    require_call(fstat(fd, &status) == 0, "fstat");
    return status.st_size;
}

/* A runtime may move fewer bytes than asked. Stopping there would make it look fast, so these two
 * finish the job and return the number of calls that it took. */
static inline unsigned read_all(int fd, char *bytes, size_t size) {
    unsigned calls = 0;
    for (size_t done = 0; done < size; calls++) {
        ssize_t moved = read(fd, bytes + done, size - done);
        require_call(moved >= 0, "read");
        require(moved > 0 && (size_t)moved <= size - done, "read returned an impossible count");
        done += (size_t)moved;
    }
    return calls;
}

static inline unsigned write_all(int fd, const char *bytes, size_t size) {
    unsigned calls = 0;
    for (size_t done = 0; done < size; calls++) {
        ssize_t moved = write(fd, bytes + done, size - done);
        /* Standard output may be a full pipe that the runtime has made non-blocking. */
        if (moved < 0 && errno == EAGAIN)
            continue;
        require_call(moved >= 0, "write");
        require(moved > 0 && (size_t)moved <= size - done, "write returned an impossible count");
        done += (size_t)moved;
    }
    return calls;
}

/* A file can be rewound and standard output cannot, so its volume grows with the budget. */
static inline void write_stdout(const char *bytes, size_t size) {
    static size_t total;
    total += size;
    require(total <= (size_t)256 << 20, "over 256 MiB of standard output: shorten the budget");
    write_all(STDOUT_FILENO, bytes, size);
}

#endif
