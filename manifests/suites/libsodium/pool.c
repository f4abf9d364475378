/* Owns the library's heap, which keeps freed blocks for the next call.
 *
 * A native malloc hands large blocks back to the kernel, so password hashing would fault its
 * memory in on every call. Linear memory never shrinks, so WebAssembly would pay that only once.
 */
#include "pool.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { ALIGNMENT = 64, CLASSES = 31 };

/* Lies just before its block. */
struct header {
    struct header *next;
    unsigned size_class;
};

static struct header *spare[CLASSES];

/* Each class falls a little short of a power of two. With our overhead and that of Zig's malloc,
 * which rounds up to one, a block would otherwise take twice its size in linear memory. */
static size_t capacity(unsigned size_class) { return ((size_t)1 << size_class) - 4 * ALIGNMENT; }

void *wasmdig_pool_malloc(size_t size) {
    unsigned size_class = 9;
    while (size_class < CLASSES && capacity(size_class) < size)
        size_class++;
    if (size_class == CLASSES) {
        errno = ENOMEM;
        return NULL;
    }

    struct header *header = spare[size_class];
    if (header != NULL) {
        spare[size_class] = header->next;
        return header + 1;
    }

    char *fresh = malloc(capacity(size_class) + 2 * ALIGNMENT);
    if (fresh == NULL)
        return NULL;
    header = (struct header *)(fresh + 2 * ALIGNMENT - (uintptr_t)fresh % ALIGNMENT) - 1;
    header->size_class = size_class;
    return header + 1;
}

void *wasmdig_pool_calloc(size_t count, size_t size) {
    void *block =
        wasmdig_pool_malloc(size > 0 && count > SIZE_MAX / size ? SIZE_MAX : count * size);
    return block == NULL ? NULL : memset(block, 0, count * size);
}

void wasmdig_pool_free(void *block) {
    if (block == NULL)
        return;
    struct header *header = (struct header *)block - 1;
    header->next = spare[header->size_class];
    spare[header->size_class] = header;
}
