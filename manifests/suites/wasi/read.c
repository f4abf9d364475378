/* Owns the cost of one fd_read from a file. Arguments: the size in bytes, and how many descriptors
 * to hold open on the file.
 */
#include "ring.h"

#ifndef __wasi__
#include <sys/resource.h>
#endif

static struct ring file;
static char *record;
static uint64_t calls;

static void read_record(void) {
    uint32_t serial = ring_next(&file);
    calls += read_all(file.fd, record, file.size);
    ring_check_ends(&file, record, serial);
}

/* macOS starts a process with a limit of 256. If this fails, open will say so. */
static void allow_1024_descriptors(void) {
#ifndef __wasi__
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0 && limit.rlim_cur < 1024) {
        limit.rlim_cur = limit.rlim_max < 1024 ? limit.rlim_max : 1024;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
#endif
}

int main(int argc, char **argv) {
    size_t size = number_argument(argc, argv, 3), descriptors = number_argument(argc, argv, 4);
    file = ring_create("data", size, slots_for(size));
    record = allocate(size);

    /* The newest descriptor is the one read: a table searched in order would find it last. */
    allow_1024_descriptors();
    for (size_t held = 1; held < descriptors; held++)
        file.fd = open_file("data", O_RDONLY);

    wasmdig_run(argc, argv, read_record);
    ring_check_unchanged(&file);
    ring_report_calls(&file, calls);
    return wasmdig_done();
}
