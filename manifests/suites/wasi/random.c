/* Owns the cost of one random_get, for the 32 bytes of a key. */
#include "support.h"

#ifdef __APPLE__
#include <sys/random.h>
#endif

static uint64_t key[4];

static void draw_key(void) {
    uint64_t first = key[0], last = key[3];
    require_call(getentropy(key, sizeof key) == 0, "getentropy");
    require(key[0] != first && key[3] != last, "the random bytes did not change");
}

int main(int argc, char **argv) {
    wasmdig_run(argc, argv, draw_key);
    return wasmdig_done();
}
