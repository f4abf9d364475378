/* Owns the names that a test program and the driver know each other by. */
#ifndef WASMDIG_DRIVER_H
#define WASMDIG_DRIVER_H

#include <stdint.h>

/* The test program's main. */
int wasmdig_test_main(void);

/* Only the first call's output is formatted and kept. */
extern int wasmdig_test_is_first_call;
void wasmdig_test_print(const char *format, ...);

/* A hash of all that the current call would print. */
extern uint32_t wasmdig_test_digest;

/* Each step is a bijection, so one changed value always changes the result. */
static inline void wasmdig_test_fold(uint32_t value) {
    wasmdig_test_digest = wasmdig_test_digest * 33 + value;
}

static inline void wasmdig_test_fold_text(const void *text) {
    uint32_t hash = 0;
    for (const unsigned char *at = text; *at != 0; at++)
        hash = hash * 33 + *at;
    wasmdig_test_fold(hash);
}

/* Gives the same sequence with every C library. */
int wasmdig_test_rand(void);

/* Tests pass this where nothing may be read or written. */
extern unsigned char *wasmdig_test_guard_page;

#endif
