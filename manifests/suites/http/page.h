/* Owns the reply that chatty.c and tuned.c both give: eight headers and a document of 1 KiB. */
#ifndef PAGE_H
#define PAGE_H

#include <string.h>

#include "handler.h"

enum { FIELDS = 8, LINES = 8, LINE_SIZE = 128 };

static const struct field fields[FIELDS] = {
    FIELD("content-length", "1024"),
    FIELD("content-type", "text/plain"),
    FIELD("content-language", "en"),
    FIELD("cache-control", "max-age=60"),
    FIELD("etag", "\"page-1\""),
    FIELD("vary", "accept-encoding"),
    FIELD("x-content-type-options", "nosniff"),
    FIELD("x-frame-options", "DENY"),
};

static inline void fill_line(char *line, int index) {
    memset(line, 'a' + index, LINE_SIZE - 1);
    line[LINE_SIZE - 1] = '\n';
}

#endif
