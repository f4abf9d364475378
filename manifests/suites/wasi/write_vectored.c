/* Owns the cost of one fd_write that gathers 4 KiB from 16 buffers. */
#include <sys/uio.h>

#include "ring.h"

enum { PARTS = 16, PART_SIZE = 256, SIZE = PARTS * PART_SIZE };

static struct ring file;
static struct iovec parts[PARTS];
static uint64_t calls;

static void write_parts(void) {
    stamp(file.model, ring_next(&file));
    /* Some runtimes write only the first buffer of each call. */
    for (size_t done = 0; done < SIZE; calls++) {
        size_t first = done / PART_SIZE, skipped = done % PART_SIZE;
        struct iovec whole = parts[first];
        parts[first] = (struct iovec){file.model + done, PART_SIZE - skipped};
        ssize_t moved = writev(file.fd, parts + first, (int)(PARTS - first));
        parts[first] = whole;
        require_call(moved >= 0, "writev");
        require(moved > 0 && (size_t)moved <= SIZE - done, "writev returned an impossible count");
        done += (size_t)moved;
    }
}

int main(int argc, char **argv) {
    file = ring_create("data", SIZE, slots_for(SIZE));
    for (size_t i = 0; i < PARTS; i++)
        parts[i] = (struct iovec){file.model + i * PART_SIZE, PART_SIZE};
    wasmdig_run(argc, argv, write_parts);
    ring_check_written(&file);
    ring_report_calls(&file, calls);
    return wasmdig_done();
}
