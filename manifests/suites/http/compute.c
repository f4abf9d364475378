/* Owns the handler that computes. For "/N" it adds up the Collatz steps of the numbers 1 to N. */
#include "handler.h"

enum { DIGITS = 10 };

void handle(struct exchange *exchange) {
    uint64_t steps = 0;
    for (uint32_t start = request_number(exchange); start > 0; start--) {
        for (uint64_t value = start; value != 1; steps++)
            value = value % 2 ? 3 * value + 1 : value / 2;
    }

    char text[DIGITS];
    for (int at = DIGITS - 1; at >= 0; at--, steps /= 10)
        text[at] = (char)('0' + steps % 10);
    static const struct field length = FIELD("content-length", "10");
    reply_begin(exchange, &length, 1);
    reply_write(exchange, text, DIGITS);
}
