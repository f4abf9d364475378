/* Owns bzip2's workloads: prose, with the smallest block size. */
#include "bzlib.h"
#include "codec.h"

/* Without its standard I/O, the library leaves this to its user. */
void bz_internal_error(int code) { app_fail("bzip2 found its own state wrong"); }

static size_t pack(struct text from, char *to, size_t room) {
    unsigned size = (unsigned)room;
    int status = BZ2_bzBuffToBuffCompress(to, &size, from.bytes, (unsigned)from.size, 1, 0, 0);
    app_require(status == BZ_OK, "bzip2 could not compress");
    return size;
}

static size_t unpack(struct text from, char *to, size_t room) {
    unsigned size = (unsigned)room;
    int status = BZ2_bzBuffToBuffDecompress(to, &size, from.bytes, (unsigned)from.size, 0, 0);
    app_require(status == BZ_OK, "bzip2 could not decompress");
    return size;
}

/* Under 10,000 bytes, bzip2 would sort by its fallback and not as it does for real files. */
static void prepare_short(void) { prepare(app_prose(10 * 1024)); }
static void prepare_long(void) { prepare(app_prose(24 * 1024)); }

const struct workload workloads[] = {
    {"bzip2_compress", prepare_short, pack_again, 0xdd6cc9c2},
    {"bzip2_decompress", prepare_long, unpack_again, 0xec006185},
    {0},
};
