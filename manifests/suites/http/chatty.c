/* Owns the chatty form of the page: a call for each header and each line, and a look at the clock
 * after every step. */
#include "page.h"

static void note_progress(uint64_t arrived_ns) {
    if (monotonic_ns() < arrived_ns)
        __builtin_trap();
}

void handle(struct exchange *exchange) {
    uint64_t arrived_ns = monotonic_ns();
    reply_begin(exchange, fields, 1);
    for (int index = 1; index < FIELDS; index++)
        reply_add_field(exchange, &fields[index]);
    note_progress(arrived_ns);
    reply_send_head(exchange);

    for (int index = 0; index < LINES; index++) {
        char line[LINE_SIZE];
        fill_line(line, index);
        reply_write(exchange, line, LINE_SIZE);
        if (index % 2)
            note_progress(arrived_ns);
    }
}
