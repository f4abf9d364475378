/* libwebp's configuration. It names no vector instructions, so every target runs the portable C. */
#define HAVE_BUILTIN_BSWAP16 1
#define HAVE_BUILTIN_BSWAP32 1
#define HAVE_BUILTIN_BSWAP64 1
