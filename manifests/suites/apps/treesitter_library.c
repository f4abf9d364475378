/* Builds tree-sitter's library with plain reference counts. Its own are atomic, which costs native
 * code a locked instruction each time and WebAssembly without threads nothing.
 */
#include <stddef.h>
#include <stdint.h>

#define TREE_SITTER_ATOMIC_H_

static inline uint32_t atomic_inc(volatile uint32_t *count) { return ++*count; }
static inline uint32_t atomic_dec(volatile uint32_t *count) { return --*count; }

#include "lib.c"
