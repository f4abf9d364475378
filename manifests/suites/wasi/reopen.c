/* Owns the gain from keeping a file open: all 4 KiB of it are read. Argument: reopened or kept. */
#include "ring.h"

static struct ring file;
static _Alignas(BUFFER_ALIGNMENT) char contents[4096];

static void read_reopened(void) {
    int fd = open_file("data", O_RDONLY);
    read_all(fd, contents, sizeof contents);
    close_file(fd);
    ring_check_ends(&file, contents, 0);
}

static void read_kept(void) {
    seek_to(file.fd, 0);
    read_all(file.fd, contents, sizeof contents);
    ring_check_ends(&file, contents, 0);
}

int main(int argc, char **argv) {
    file = ring_create("data", sizeof contents, 1);
    wasmdig_run(argc, argv, is_form(argc, argv, "reopened", "kept") ? read_reopened : read_kept);
    ring_check_unchanged(&file);
    return wasmdig_done();
}
