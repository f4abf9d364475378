/* Owns the handler that streams 1 MiB. Each piece is one letter repeated, so that a piece which is
 * lost, doubled or out of order shows. */
#include <string.h>

#include "handler.h"

enum { PIECES = 32, PIECE_SIZE = 32768 };

void handle(struct exchange *exchange) {
    static const struct field length = FIELD("content-length", "1048576");
    reply_begin(exchange, &length, 1);
    reply_send_head(exchange);
    char piece[PIECE_SIZE];
    for (int index = 0; index < PIECES; index++) {
        memset(piece, 'A' + index, PIECE_SIZE);
        reply_write(exchange, piece, PIECE_SIZE);
    }
}
