/* Owns the cost of one clock_time_get. */
#include "support.h"

static uint64_t latest;

static void read_clock(void) {
    uint64_t now = wasmdig_now();
    require(now >= latest, "the monotonic clock went backwards");
    latest = now;
}

int main(int argc, char **argv) {
    wasmdig_run(argc, argv, read_clock);
    return wasmdig_done();
}
