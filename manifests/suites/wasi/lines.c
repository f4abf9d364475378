/* Owns the gain from batching writes: 16 lines go to a file. Argument: each or batched. */
#include "ring.h"

enum { LINES = 16, LINE_SIZE = 64 };

static struct ring file;

static void write_each(void) {
    for (int i = 0; i < LINES; i++) {
        stamp(file.model, ring_next(&file));
        write_all(file.fd, file.model, LINE_SIZE);
    }
}

/* A lap is a whole number of batches, so the file is never rewound in the middle of one. */
static void write_batched(void) {
    static _Alignas(BUFFER_ALIGNMENT) char batch[LINES * LINE_SIZE];
    for (int i = 0; i < LINES; i++) {
        char *line = memcpy(batch + i * LINE_SIZE, file.model, LINE_SIZE);
        stamp(line, ring_next(&file));
    }
    write_all(file.fd, batch, sizeof batch);
}

int main(int argc, char **argv) {
    file = ring_create("data", LINE_SIZE, 256 * LINES);
    wasmdig_run(argc, argv, is_form(argc, argv, "each", "batched") ? write_each : write_batched);
    ring_check_written(&file);
    return wasmdig_done();
}
