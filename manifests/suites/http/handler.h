/* Owns what a handler sees of its server, which is wasi:http in component.c and a socket in
 * native.c. Every reply has the status 200. */
#ifndef HANDLER_H
#define HANDLER_H

#include <stddef.h>
#include <stdint.h>

/* One request and its reply. */
struct exchange;

/* Laid out as wasi:http takes a header. */
struct field {
    const char *name;
    size_t name_size;
    const char *value;
    size_t value_size;
};

#define FIELD(name, value) {name, sizeof name - 1, value, sizeof value - 1}

/* Each handler defines this. It gives `content-length` among its headers, and writes that much. */
void handle(struct exchange *exchange);

uint64_t monotonic_ns(void);

/* The number that the request's path consists of, as in "/2000". */
uint32_t request_number(struct exchange *exchange);

/* Gives the reply its first headers, all at once. */
void reply_begin(struct exchange *exchange, const struct field *fields, size_t count);

void reply_add_field(struct exchange *exchange, const struct field *field);

/* Sends the head now. Without this, it goes out with the start of the body. */
void reply_send_head(struct exchange *exchange);

void reply_write(struct exchange *exchange, const char *bytes, size_t size);

#endif
