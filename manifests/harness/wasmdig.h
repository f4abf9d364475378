/* Owns the timing loop of a C benchmark and the protocol lines that report it to wasmdig.
 *
 *     #include "wasmdig.h"
 *
 *     static void body(void) {
 *         if (parse(input) != 42)
 *             wasmdig_fail("wrong answer");
 *     }
 *
 *     int main(int argc, char **argv) {
 *         wasmdig_run(argc, argv, body);
 *         return wasmdig_done();
 *     }
 *
 * In the suite manifest, set timing = "protocol" and args = ["{warmup_ns}", "{budget_ns}"].
 * Further arguments are the program's own. When wasmdig measures in turns, it sets WASMDIG_TURNS
 * and asks for each batch on standard input, which the program must then leave alone.
 *
 * The five functions declared first are the whole interface. They allocate nothing and report on
 * standard error, which leaves standard output to the program. Their state is static, so call
 * wasmdig_run and wasmdig_done from the same file. Needs POSIX or WASI.
 */
#ifndef WASMDIG_H
#define WASMDIG_H

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Times one cold call of `body`, then batches of calls: first until argv[1] nanoseconds have been
 * spent, the cold call included, then for argv[2] more. The defaults are 0 and 50 ms. In turns,
 * wasmdig chooses the batches instead. Every call must do the same work, free what it allocates,
 * and check or store its result so that the compiler keeps it. Call this once. */
static inline void wasmdig_run(int argc, char **argv, void (*body)(void));

/* Reports any other figure. `name` is one word, best ending in its unit. Not for use in `body`. */
static inline void wasmdig_metric(const char *name, double value);

/* Prints the timings and marks the process complete. Returns 0, for main to return. */
static inline int wasmdig_done(void);

/* Reports a wrong answer, in one line, and exits. The process yields no time. */
__attribute__((noreturn)) static inline void wasmdig_fail(const char *message);

/* Nanoseconds on the monotonic clock. */
static inline uint64_t wasmdig_now(void);

/* Some runtimes round their clock to a microsecond or worse. */
#define WASMDIG_SHORTEST_BATCH_NS 1000000
#define WASMDIG_HELD_BATCHES 1024

/* Timings wait here, since printing between batches would disturb the next one. */
static struct {
    int has_cold;
    uint64_t cold_ns;
    size_t batches;
    struct {
        uint64_t count, ns;
    } batch[WASMDIG_HELD_BATCHES];
} wasmdig_held;

/* Runtimes may write short, and those with an event loop may make the stream non-blocking. */
static inline void wasmdig_put(int fd, const char *text, size_t size) {
    while (size > 0) {
        ssize_t written = write(fd, text, size);
        if (written < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (written <= 0)
            _Exit(1);
        text += written;
        size -= (size_t)written;
    }
}

static inline void wasmdig_line(const char *kind, const char *rest) {
    char line[320];
    snprintf(line, sizeof line, "@wasmdig %.16s%s%.280s\n", kind, *rest ? " " : "", rest);
    wasmdig_put(STDERR_FILENO, line, strlen(line));
}

static inline void wasmdig_print_held(void) {
    char numbers[48];
    if (wasmdig_held.has_cold) {
        snprintf(numbers, sizeof numbers, "%llu", (unsigned long long)wasmdig_held.cold_ns);
        wasmdig_line("cold", numbers);
    }
    for (size_t i = 0; i < wasmdig_held.batches; i++) {
        snprintf(numbers, sizeof numbers, "%llu %llu",
                 (unsigned long long)wasmdig_held.batch[i].count,
                 (unsigned long long)wasmdig_held.batch[i].ns);
        wasmdig_line("batch", numbers);
    }
    wasmdig_held.has_cold = 0;
    wasmdig_held.batches = 0;
}

static inline uint64_t wasmdig_argument(int argc, char **argv, int index, uint64_t absent) {
    if (index >= argc)
        return absent;
    size_t digits = strspn(argv[index], "0123456789");
    if (digits == 0 || digits > 18 || argv[index][digits] != '\0')
        wasmdig_fail("the first two arguments must be the warm-up and the budget, in nanoseconds");
    return strtoull(argv[index], NULL, 10);
}

/* A WebAssembly JIT may be unable to replace a function while it runs. Entering this loop anew
 * for each batch, and the body through a pointer that cannot be inlined, lets it replace both. */
__attribute__((noinline, unused)) static uint64_t wasmdig_time(void (*body)(void), uint64_t count) {
    void (*volatile call)(void) = body;
    uint64_t start = wasmdig_now();
    while (count-- > 0)
        call();
    uint64_t end = wasmdig_now();
    if (end < start)
        wasmdig_fail("the monotonic clock went backwards");
    return end - start;
}

/* Waits for wasmdig's next line, which is a number of calls. 0, or the end of input, means stop. */
static inline uint64_t wasmdig_next_turn(void) {
    char line[24];
    size_t size = 0;
    while (size == 0 || line[size - 1] != '\n') {
        ssize_t got = read(STDIN_FILENO, line + size, sizeof line - 1 - size);
        if (got < 0 && (errno == EAGAIN || errno == EINTR))
            continue;
        if (got < 0)
            wasmdig_fail("cannot read a turn from standard input; try --method sequential");
        if (got == 0)
            return 0;
        size += (size_t)got;
    }
    line[size] = '\0';
    return strtoull(line, NULL, 10);
}

/* Reports the size of the static data and the heap, by which wasmdig decides whether the program's
 * data would stay in the caches between its turns. */
static inline void wasmdig_print_memory(void) {
#ifdef __wasm__
    extern char __global_base, __data_end, __heap_base;
    uint64_t heap = (uint64_t)__builtin_wasm_memory_size(0) * 65536 - (uintptr_t)&__heap_base;
    uint64_t data = (uintptr_t)&__data_end - (uintptr_t)&__global_base;
    char bytes[24];
    snprintf(bytes, sizeof bytes, "%llu", (unsigned long long)(heap + data));
    wasmdig_line("memory", bytes);
#endif
}

static inline void wasmdig_take_turns(void (*body)(void)) {
    /* wasmdig looks for this text in a program's bytes to learn that it can take turns. */
    static const char ready[] = "@wasmdig ready\n";
    wasmdig_print_held();
    wasmdig_print_memory();
    wasmdig_put(STDERR_FILENO, ready, sizeof ready - 1);
    for (uint64_t count; (count = wasmdig_next_turn()) > 0;) {
        wasmdig_held.batch[0].ns = wasmdig_time(body, count);
        wasmdig_held.batch[0].count = count;
        wasmdig_held.batches = 1;
        wasmdig_print_held();
    }
}

static inline void wasmdig_run(int argc, char **argv, void (*body)(void)) {
    uint64_t warmup_ns = wasmdig_argument(argc, argv, 1, 0);
    uint64_t budget_ns = wasmdig_argument(argc, argv, 2, 50000000);

    /* Doubling stops between a 30th and a 15th of the budget: about 20 batches. */
    uint64_t enough_ns = budget_ns / 30;
    if (enough_ns < WASMDIG_SHORTEST_BATCH_NS)
        enough_ns = WASMDIG_SHORTEST_BATCH_NS;

    /* A runtime may set up its clock on first use, which is not the body's cost. */
    (void)wasmdig_now();
    wasmdig_held.cold_ns = wasmdig_time(body, 1);
    wasmdig_held.has_cold = 1;

    if (getenv("WASMDIG_TURNS") != NULL) {
        wasmdig_take_turns(body);
        return;
    }

    /* Only reported time counts, so that wasmdig finds the same end of warm-up from the lines. */
    uint64_t spent_ns = wasmdig_held.cold_ns, steady_ns = 0, count = 1;
    for (;;) {
        if (wasmdig_held.batches == WASMDIG_HELD_BATCHES)
            wasmdig_print_held();
        uint64_t ns = wasmdig_time(body, count);
        wasmdig_held.batch[wasmdig_held.batches].count = count;
        wasmdig_held.batch[wasmdig_held.batches++].ns = ns;
        if (spent_ns >= warmup_ns) {
            steady_ns += ns;
            if (steady_ns >= budget_ns && ns >= WASMDIG_SHORTEST_BATCH_NS)
                return;
        }
        spent_ns += ns;
        if (ns < enough_ns)
            count *= 2;
    }
}

static inline void wasmdig_metric(const char *name, double value) {
    char rest[280];
    snprintf(rest, sizeof rest, "%.64s %.3f", name, value);
    wasmdig_line("metric", rest);
}

static inline int wasmdig_done(void) {
    fflush(stdout);
    wasmdig_print_held();
    wasmdig_line("done", "");
    return 0;
}

static inline void wasmdig_fail(const char *message) {
    wasmdig_line("fail", message);
    exit(1);
}

static inline uint64_t wasmdig_now(void) {
    struct timespec now;
#ifdef __APPLE__
    /* There CLOCK_MONOTONIC is rounded to microseconds. */
    int status = clock_gettime(CLOCK_MONOTONIC_RAW, &now);
#else
    int status = clock_gettime(CLOCK_MONOTONIC, &now);
#endif
    if (status != 0)
        wasmdig_fail("cannot read the monotonic clock");
    return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

#endif
