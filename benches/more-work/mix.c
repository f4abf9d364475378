/* Owns a guest whose work is proportional to STEPS: a generator that stirs a table. */
#include "wasmdig.h"

static uint64_t table[1024];
static volatile uint64_t result;

static void mix(void) {
    uint64_t state = 88172645463325252u;
    for (uint32_t step = 0; step < STEPS; step++) {
        state ^= state << 13;
        state ^= state >> 7;
        state ^= state << 17;
        table[state % 1024] += state;
    }
    result = table[state % 1024];
}

int main(int argc, char **argv) {
    wasmdig_run(argc, argv, mix);
    return wasmdig_done();
}
