/* What the workloads of every program share: their table, their checks and their inputs. */
#ifndef APP_H
#define APP_H

#include <stddef.h>
#include <stdint.h>

struct workload {
    const char *name;
    /* Makes the input. It is not timed. */
    void (*prepare)(void);
    /* One operation. It gives a digest of all that the program computed. */
    uint32_t (*call)(void);
    /* What every call must give, on every target. */
    uint32_t answer;
};

/* Each program defines this, and ends it with an entry that has no name. */
extern const struct workload workloads[];

/* Reports a wrong answer, and ends the process. */
__attribute__((noreturn)) void app_fail(const char *message);

static inline void app_require(int holds, const char *message) {
    if (!holds)
        app_fail(message);
}

/* How many bytes a block from `malloc` can hold. */
size_t heap_usable_size(const void *block);

/* Adds a number to a digest. */
static inline uint32_t app_mix(uint32_t digest, uint64_t value) {
    return (uint32_t)(((value ^ value >> 32) + digest + 1) * 0x9e3779b97f4a7c15u >> 32);
}

uint32_t app_digest(const void *bytes, size_t size);

/* The same, and wipes the bytes, so that the next call cannot pass on this call's output. */
uint32_t app_take_digest(void *bytes, size_t size);

/* A number below `limit`. The generator has one seed, so every process draws the same numbers. */
uint32_t app_random(uint32_t limit);

/* A made-up word. A few are common and most are rare, as in a real language. */
const char *app_word(void);

/* Text on the heap, with a zero byte after it. */
struct text {
    char *bytes;
    size_t size;
};

/* Each of these makes as many whole lines as fit in `limit` bytes. */
struct text app_access_log(size_t limit);
struct text app_prose(size_t limit);
struct text app_json_lines(size_t limit);
struct text app_javascript(size_t limit);

#endif
