/* A benchmark in C. wasmdig.h is on the include path of every suite that wasmdig builds. */
#include "wasmdig.h"

static void body(void) {
    volatile uint64_t sum = 0;
    for (uint64_t n = 1; n <= 1000; n++)
        sum += n;
    if (sum != 500500)
        wasmdig_fail("wrong sum");
}

int main(int argc, char **argv) {
    wasmdig_run(argc, argv, body);
    return wasmdig_done();
}
