/* Owns what a libsodium test program sees in place of upstream's header of this name.
 *
 * The compiler would find upstream's first, since it lies beside the programs. So the build forces
 * this one in ahead of each program, and it claims upstream's include guard.
 */
#ifndef __CMPTEST_H__
#define __CMPTEST_H__

/* Much of the programs' work, and most of their checking, is inside assertions. */
#undef NDEBUG

/* Makes sodium_core and randombytes skip the steps that work only once in a process. */
#define BENCHMARKS 1

#include <assert.h>
#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "driver.h"
#include "sodium.h"

/* printf becomes a hash of its line number and its arguments, chosen by type at compile time. C
 * libraries format at very different speeds, and in the short programs even a scan of the format
 * would cost more than the cryptography. Each argument is evaluated once, as most do work. */
#define WASMDIG_TAKE(name, argument)                                                               \
    __auto_type name = (argument);                                                                 \
    _Generic(name,                                                                                 \
        char *: wasmdig_test_fold_text,                                                            \
        const char *: wasmdig_test_fold_text,                                                      \
        unsigned char *: wasmdig_test_fold_text,                                                   \
        const unsigned char *: wasmdig_test_fold_text,                                             \
        default: wasmdig_test_fold)(name)

/* No program passes more than six values. Zeros fill the rest, and printf ignores them. */
#define WASMDIG_PRINT(format, a, b, c, d, e, f, ...)                                               \
    do {                                                                                           \
        wasmdig_test_fold(__LINE__);                                                               \
        WASMDIG_TAKE(wasmdig_a, a);                                                                \
        WASMDIG_TAKE(wasmdig_b, b);                                                                \
        WASMDIG_TAKE(wasmdig_c, c);                                                                \
        WASMDIG_TAKE(wasmdig_d, d);                                                                \
        WASMDIG_TAKE(wasmdig_e, e);                                                                \
        WASMDIG_TAKE(wasmdig_f, f);                                                                \
        if (wasmdig_test_is_first_call)                                                            \
            wasmdig_test_print(format, wasmdig_a, wasmdig_b, wasmdig_c, wasmdig_d, wasmdig_e,      \
                               wasmdig_f);                                                         \
    } while (0)

#undef printf
#define printf(...) WASMDIG_PRINT(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)
#define rand() wasmdig_test_rand()
#define guard_page wasmdig_test_guard_page
#define main wasmdig_test_main

#endif
