/* Owns the two workloads of a compressor. The file that includes this defines the two functions
 * below, each of which gives the size of what it wrote.
 */
#include "app.h"

#include <stdlib.h>

static size_t pack(struct text from, char *to, size_t room);
static size_t unpack(struct text from, char *to, size_t room);

static struct text plain, packed;

/* Packs the text once. That must unpack to the same text, whatever answer is on record. */
static void prepare(struct text text) {
    plain = text;
    packed.bytes = malloc(plain.size);
    packed.size = pack(plain, packed.bytes, plain.size);
    uint32_t original = app_take_digest(plain.bytes, plain.size);
    size_t size = unpack(packed, plain.bytes, plain.size);
    app_require(app_digest(plain.bytes, size) == original, "the round trip changed the text");
}

static uint32_t pack_again(void) {
    return app_take_digest(packed.bytes, pack(plain, packed.bytes, plain.size));
}

static uint32_t unpack_again(void) {
    return app_take_digest(plain.bytes, unpack(packed, plain.bytes, plain.size));
}
