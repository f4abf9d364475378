/* Stands in for the C library's header when Lua is built, on every target.
 *
 * Lua jumps only to raise an error, and the scripts raise none. A real jump would need
 * WebAssembly's exceptions, which older runtimes lack.
 */
#include "app.h"

typedef int jmp_buf;

#define setjmp(buffer) 0
#define longjmp(buffer, value) app_fail("Lua raised an error")
