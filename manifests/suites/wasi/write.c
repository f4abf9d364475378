/* Owns the cost of one fd_write to a file. Argument: the size in bytes. */
#include "ring.h"

static struct ring file;
static uint64_t calls;

static void write_record(void) {
    stamp(file.model, ring_next(&file));
    calls += write_all(file.fd, file.model, file.size);
}

int main(int argc, char **argv) {
    size_t size = number_argument(argc, argv, 3);
    file = ring_create("data", size, slots_for(size));
    wasmdig_run(argc, argv, write_record);
    ring_check_written(&file);
    ring_report_calls(&file, calls);
    return wasmdig_done();
}
