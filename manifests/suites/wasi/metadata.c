/* Owns the gain from caching metadata: a file's size is used 16 times. Argument: each or cached. */
#include "ring.h"

enum { USES = 16, SIZE = 1000 };

static void use_size(off_t size) { require(size == SIZE, "stat gave the wrong size"); }

static void ask_each(void) {
    for (int i = 0; i < USES; i++)
        use_size(size_by_path("data"));
}

static void ask_once(void) {
    /* Volatile, or the 16 uses would be compiled into one. */
    volatile off_t size = size_by_path("data");
    for (int i = 0; i < USES; i++)
        use_size(size);
}

int main(int argc, char **argv) {
    ring_create("data", SIZE, 1);
    wasmdig_run(argc, argv, is_form(argc, argv, "each", "cached") ? ask_each : ask_once);
    return wasmdig_done();
}
