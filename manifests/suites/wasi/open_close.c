/* Owns the cost of one path_open with its fd_close. Neither can be repeated without the other. */
#include "ring.h"

#ifdef __wasi__
#include <wasi/api.h>
#include <wasi/libc-find-relpath.h>

static int folder;
static const char *name;

static void find_data(void) {
    static char path[32];
    const char *prefix;
    require_call(getcwd(path, sizeof path - sizeof "/data") != NULL, "getcwd");
    folder = __wasilibc_find_abspath(strcat(path, "/data"), &prefix, &name);
    require(folder >= 0, "no folder is preopened");
}

/* The C library's open would add an fd_fdstat_get to every call. */
static int open_data(void) {
    __wasi_fd_t fd;
    errno = __wasi_path_open(folder, 0, name, 0, __WASI_RIGHTS_FD_READ, 0, 0, &fd);
    require_call(errno == 0, "path_open");
    return fd;
}
#else
static void find_data(void) {}

static int open_data(void) { return open_file("data", O_RDONLY); }
#endif

static void open_and_close(void) { close_file(open_data()); }

int main(int argc, char **argv) {
    char record[64];
    struct ring file = ring_create("data", sizeof record, 1);
    find_data();
    wasmdig_run(argc, argv, open_and_close);

    read_all(open_data(), record, sizeof record);
    ring_check_ends(&file, record, 0);
    return wasmdig_done();
}
