/* Owns zstd's workloads: JSON records at the default level, with contexts that are used again. */
#include "zstd.h"
#include "codec.h"

static size_t checked(size_t size) {
    if (ZSTD_isError(size))
        app_fail(ZSTD_getErrorName(size));
    return size;
}

static size_t pack(struct text from, char *to, size_t room) {
    static ZSTD_CCtx *context;
    if (context == NULL)
        context = ZSTD_createCCtx();
    return checked(ZSTD_compressCCtx(context, to, room, from.bytes, from.size, 3));
}

static size_t unpack(struct text from, char *to, size_t room) {
    static ZSTD_DCtx *context;
    if (context == NULL)
        context = ZSTD_createDCtx();
    return checked(ZSTD_decompressDCtx(context, to, room, from.bytes, from.size));
}

static void prepare_records(void) { prepare(app_json_lines(128 * 1024)); }

const struct workload workloads[] = {
    {"zstd_compress", prepare_records, pack_again, 0x6a47b415},
    {"zstd_decompress", prepare_records, unpack_again, 0x6e8420bf},
    {0},
};
