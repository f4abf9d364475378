// Compiles whichever of wabt's runtime sources this release has, so that one command suits all.

#include "wasm-rt-impl.c"

#include "wasm-rt-exceptions-impl.c"

#if __has_include("wasm-rt-mem-impl.c")
#include "wasm-rt-mem-impl.c"
#endif
