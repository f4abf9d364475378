/* Owns the gain from reusing a buffer: 16 KiB are read into one. Argument: allocated or reused. */
#include "ring.h"

enum { SIZE = 16384 };

static struct ring file;
static char *kept;

static void read_into(char *buffer) {
    uint32_t serial = ring_next(&file);
    read_all(file.fd, buffer, SIZE);
    ring_check_ends(&file, buffer, serial);
}

/* Zeroed, as a new buffer is in a safe language. */
static void allocated(void) {
    char *buffer = allocate(SIZE);
    read_into(buffer);
    free(buffer);
}

static void reused(void) { read_into(kept); }

int main(int argc, char **argv) {
    file = ring_create("data", SIZE, slots_for(SIZE));
    kept = allocate(SIZE);
    wasmdig_run(argc, argv, is_form(argc, argv, "allocated", "reused") ? allocated : reused);
    ring_check_unchanged(&file);
    return wasmdig_done();
}
