/* Owns the repeated calling of a libsodium test program: its random numbers, its output, and the
 * check that every call does what the first did.
 */
#include "driver.h"

#include <stdarg.h>

#include "sodium.h"
#include "wasmdig.h"

/* The longest expected output is 43 KiB. */
static char output[1 << 16];
static size_t output_size;

int wasmdig_test_is_first_call = 1;
uint32_t wasmdig_test_digest;
static uint32_t first_digest;
static uint64_t generator;

static unsigned char untouched[64];
unsigned char *wasmdig_test_guard_page = untouched;

/* SplitMix64, by Steele, Lea and Flood. A cipher would add its own cost to every program. */
static uint64_t draw(void) {
    uint64_t bits = generator += 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
    return bits ^ bits >> 31;
}

static uint32_t draw_word(void) { return (uint32_t)(draw() >> 32); }

static void draw_bytes(void *const buffer, const size_t size) {
    unsigned char *next = buffer;
    size_t left = size;
    for (; left >= 8; left -= 8, next += 8) {
        uint64_t bits = draw();
        memcpy(next, &bits, 8);
    }
    for (uint64_t bits = draw(); left > 0; left--, bits >>= 8)
        *next++ = (unsigned char)bits;
}

static const char *generator_name(void) { return "wasmdig"; }

static const randombytes_implementation seeded = {
    .implementation_name = generator_name,
    .random = draw_word,
    .buf = draw_bytes,
};

int wasmdig_test_rand(void) { return (int)(draw_word() >> 1); }

void wasmdig_test_print(const char *format, ...) {
    size_t room = sizeof output - output_size;
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(output + output_size, room, format, arguments);
    va_end(arguments);
    if (size < 0 || (size_t)size >= room)
        wasmdig_fail("the program printed more than any expected output");
    output_size += (size_t)size;
}

static void call_program(void) {
    /* Installed every time, because the randombytes program leaves another in its place. */
    randombytes_set_implementation(&seeded);
    generator = 0;
    wasmdig_test_digest = 0;

    if (wasmdig_test_main() != 0)
        wasmdig_fail("the program returned a failure");

    /* The generator's state counts the draws, which show a change of work that prints nothing. */
    wasmdig_test_fold((uint32_t)generator);
    if (wasmdig_test_is_first_call)
        first_digest = wasmdig_test_digest;
    else if (wasmdig_test_digest != first_digest)
        wasmdig_fail("a later call differed from the first");
    wasmdig_test_is_first_call = 0;
}

int main(int argc, char **argv) {
    /* Before sodium_init, which would otherwise ask the system for entropy. */
    randombytes_set_implementation(&seeded);
    if (sodium_init() != 0)
        wasmdig_fail("sodium_init failed");

    wasmdig_run(argc, argv, call_program);
    wasmdig_put(STDOUT_FILENO, output, output_size);
    return wasmdig_done();
}
