/* Owns the library's configuration, and is read before each of its files. It makes the choices
 * that upstream's build.zig makes for Linux, macOS and WASI.
 */
#define CONFIGURED 1
#define _GNU_SOURCE 1

/* Clang has these everywhere. */
#define HAVE_ATOMIC_OPS 1
#define HAVE_C11_MEMORY_FENCES 1
#define HAVE_CET_H 1
#define HAVE_GCC_MEMORY_FENCES 1
#define HAVE_INLINE_ASM 1
#define HAVE_TI_MODE 1

#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
#define NATIVE_LITTLE_ENDIAN 1
#else
#define NATIVE_BIG_ENDIAN 1
#endif

#define HAVE_CLOCK_GETTIME 1
#define HAVE_NANOSLEEP 1
#define HAVE_POSIX_MEMALIGN 1
#define HAVE_SYS_PARAM_H 1
#define HAVE_SYS_RANDOM_H 1

#ifndef __wasi__
#define HAVE_CATCHABLE_ABRT 1
#define HAVE_CATCHABLE_SEGV 1
#define HAVE_GETPID 1
#define HAVE_MADVISE 1
#define HAVE_MLOCK 1
#define HAVE_MMAP 1
#define HAVE_MPROTECT 1
#define HAVE_PTHREAD 1
#define HAVE_RAISE 1
#define HAVE_SYSCONF 1
#define HAVE_SYS_MMAN_H 1
#define HAVE_WEAK_SYMBOLS 1
#define TLS _Thread_local
#endif

#ifdef __linux__
#define ASM_HIDE_SYMBOL .hidden
#define HAVE_SYS_AUXV_H 1
#else
#define HAVE_ARC4RANDOM 1
#define HAVE_ARC4RANDOM_BUF 1
#define HAVE_GETENTROPY 1
#endif

#ifdef __APPLE__
#define ASM_HIDE_SYMBOL .private_extern
#define HAVE_MEMSET_S 1
#endif

/* These say what the compiler can emit. The library asks the CPU before it uses any. */
#ifdef __x86_64__
#define HAVE_AMD64_ASM 1
#define HAVE_AVX2INTRIN_H 1
#define HAVE_AVX512FINTRIN_H 1
#define HAVE_AVXINTRIN_H 1
#define HAVE_AVX_ASM 1
#define HAVE_CPUID 1
#define HAVE_EMMINTRIN_H 1
#define HAVE_MMINTRIN_H 1
#define HAVE_PMMINTRIN_H 1
#define HAVE_RDRAND 1
#define HAVE_SMMINTRIN_H 1
#define HAVE_TMMINTRIN_H 1
#define HAVE_WMMINTRIN_H 1
#define HAVE_XGETBV_ASM 1
#endif

#ifdef __aarch64__
#define HAVE_ARMCRYPTO 1
#endif
