/* Owns the tuned form of the page: one look at the clock, one call for all the headers, and one
 * write. */
#include "page.h"

void handle(struct exchange *exchange) {
    monotonic_ns();
    char document[LINES * LINE_SIZE];
    for (int index = 0; index < LINES; index++)
        fill_line(document + index * LINE_SIZE, index);
    reply_begin(exchange, fields, FIELDS);
    reply_write(exchange, document, sizeof document);
}
