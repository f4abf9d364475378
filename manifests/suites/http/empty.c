/* Owns the handler that does nothing, whose cost is all the server's. */
#include "handler.h"

void handle(struct exchange *exchange) {
    static const struct field length = FIELD("content-length", "0");
    reply_begin(exchange, &length, 1);
}
