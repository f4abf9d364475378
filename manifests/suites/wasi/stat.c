/* Owns the cost of one path_filestat_get or fd_filestat_get. Argument: path or descriptor. */
#include "ring.h"

enum { SIZE = 1000 };

static struct ring file;

static void by_path(void) { require(size_by_path("data") == SIZE, "stat gave the wrong size"); }

static void by_descriptor(void) {
    require(size_by_descriptor(file.fd) == SIZE, "fstat gave the wrong size");
}

int main(int argc, char **argv) {
    file = ring_create("data", SIZE, 1);
    wasmdig_run(argc, argv, is_form(argc, argv, "path", "descriptor") ? by_path : by_descriptor);
    return wasmdig_done();
}
