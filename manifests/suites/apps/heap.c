/* Owns the heap. The build renames `malloc` and its relatives to these in every source file.
 *
 * The C libraries of the targets have different allocators, and the native one hands large blocks
 * back to the kernel, to fault them in again on the next call. With this one, every target does the
 * same work. Its fixed size also holds each program under the limit for taking turns.
 */
#include "app.h"

#include <string.h>

/* A block is a header and then its contents, which are aligned. */
enum { ALIGNMENT = 16, HEADER = 8, STEPS = 8, CLASSES = 128 };

struct header {
    uint32_t size_class;
    uint32_t capacity;
};

static _Alignas(ALIGNMENT) unsigned char arena[HEAP_KIB * 1024];
static size_t used = ALIGNMENT - HEADER;

/* Freed blocks of each class, each of which holds the address of the next. */
static void *spare[CLASSES];

static struct header *header_of(const void *block) { return (struct header *)block - 1; }

void *heap_malloc(size_t size) {
    app_require(size < sizeof arena, "a block is larger than the suite's heap");
    /* Block sizes rise in eight steps from one power of two to the next. */
    uint32_t units = (uint32_t)(size + HEADER - 1) / ALIGNMENT;
    uint32_t shift = 28 - (uint32_t)__builtin_clz(units | STEPS);
    uint32_t size_class = shift * STEPS + (units >> shift);

    void *block = spare[size_class];
    if (block != NULL) {
        memcpy(&spare[size_class], block, sizeof block);
        return block;
    }
    uint32_t whole = (((units >> shift) + 1) << shift) * ALIGNMENT;
    app_require(whole <= sizeof arena - used, "the suite's heap is full");
    block = arena + used + HEADER;
    used += whole;
    *header_of(block) = (struct header){size_class, whole - HEADER};
    return block;
}

void heap_free(void *block) {
    if (block == NULL)
        return;
    void **list = &spare[header_of(block)->size_class];
    memcpy(block, list, sizeof block);
    *list = block;
}

size_t heap_usable_size(const void *block) {
    return block == NULL ? 0 : header_of(block)->capacity;
}

void *heap_calloc(size_t count, size_t size) {
    size_t bytes;
    app_require(!__builtin_mul_overflow(count, size, &bytes), "a block's size overflows");
    return memset(heap_malloc(bytes), 0, bytes);
}

void *heap_realloc(void *block, size_t size) {
    if (block == NULL)
        return heap_malloc(size);
    size_t capacity = header_of(block)->capacity;
    /* A block that stayed large after shrinking would make each call take a fresh one. */
    if (size <= capacity && size >= capacity / 2)
        return block;
    void *moved = memcpy(heap_malloc(size), block, size < capacity ? size : capacity);
    heap_free(block);
    return moved;
}
