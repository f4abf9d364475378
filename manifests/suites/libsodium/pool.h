/* Owns the interface of the allocator that the library uses on every target. */
#ifndef WASMDIG_POOL_H
#define WASMDIG_POOL_H

#include <stddef.h>

/* Blocks are aligned to 64 bytes, which is the most that any libsodium type asks for. */
void *wasmdig_pool_malloc(size_t size);
void *wasmdig_pool_calloc(size_t count, size_t size);
void wasmdig_pool_free(void *block);

#endif
