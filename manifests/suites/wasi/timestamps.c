/* Owns the gain from caching the clock: 16 events get a time. Argument: each or cached. */
#include "support.h"

enum { EVENTS = 16 };

/* Volatile, or the cached form's 16 events would be compiled into one. */
static volatile uint64_t latest;

static void record_event(uint64_t now) {
    require(now >= latest, "the monotonic clock went backwards");
    latest = now;
}

static void read_each(void) {
    for (int i = 0; i < EVENTS; i++)
        record_event(wasmdig_now());
}

static void read_once(void) {
    uint64_t now = wasmdig_now();
    for (int i = 0; i < EVENTS; i++)
        record_event(now);
}

int main(int argc, char **argv) {
    wasmdig_run(argc, argv, is_form(argc, argv, "each", "cached") ? read_each : read_once);
    return wasmdig_done();
}
