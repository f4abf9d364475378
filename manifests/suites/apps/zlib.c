/* Owns zlib's workloads: a web server's log at the default level, with a new stream each time. */
#include "zlib.h"
#include "codec.h"

static size_t pack(struct text from, char *to, size_t room) {
    uLongf size = room;
    int status = compress((Bytef *)to, &size, (Bytef *)from.bytes, from.size);
    app_require(status == Z_OK, "zlib could not deflate");
    return size;
}

static size_t unpack(struct text from, char *to, size_t room) {
    uLongf size = room;
    int status = uncompress((Bytef *)to, &size, (Bytef *)from.bytes, from.size);
    app_require(status == Z_OK, "zlib could not inflate");
    return size;
}

static void prepare_short(void) { prepare(app_access_log(32 * 1024)); }
static void prepare_long(void) { prepare(app_access_log(192 * 1024)); }

const struct workload workloads[] = {
    {"zlib_deflate", prepare_short, pack_again, 0x56450e03},
    {"zlib_inflate", prepare_long, unpack_again, 0xba4ce681},
    {0},
};
