/* Owns the WebAssembly side of handler.h: the export of wasi:http, and the calls that it makes.
 *
 * The imports are declared as the component model's canonical ABI lowers them. A resource is a
 * number, and a result that does not fit in one value is written to memory. Nothing here uses WASI
 * preview 1, so no adapter is in the way. */
#include "handler.h"

#define IMPORT(interface, name) __attribute__((import_module(interface), import_name(name)))
#define CLOCK(name) IMPORT("wasi:clocks/monotonic-clock@0.2.0", name)
#define HTTP(name) IMPORT("wasi:http/types@0.2.0", name)
#define POLL(name) IMPORT("wasi:io/poll@0.2.0", name)
#define STREAMS(name) IMPORT("wasi:io/streams@0.2.0", name)

typedef uint32_t resource;

/* Room for any result. Its value follows the tag, at the alignment of its widest case. */
union result {
    uint8_t is_error;
    uint32_t words[12];
    uint64_t wide[6];
};

struct optional_text {
    uint8_t is_some;
    const char *text;
    size_t size;
};

CLOCK("now") uint64_t clock_now(void);

HTTP("[method]incoming-request.path-with-query")
void request_path(resource request, struct optional_text *path);
HTTP("[resource-drop]incoming-request") void request_drop(resource request);

HTTP("[static]fields.from-list")
void fields_from_list(const struct field *fields, size_t count, union result *result);
HTTP("[method]fields.append")
void fields_append(resource fields, const char *name, size_t name_size, const char *value,
                   size_t value_size, union result *result);

HTTP("[constructor]outgoing-response") resource response_new(resource fields);
HTTP("[method]outgoing-response.body") void response_body(resource response, union result *result);
/* The last six arguments are room for an error. */
HTTP("[static]response-outparam.set")
void outparam_set(resource outparam, int is_error, resource response, int, int64_t, int, int, int,
                  int);

HTTP("[method]outgoing-body.write") void body_write(resource body, union result *result);
HTTP("[static]outgoing-body.finish")
void body_finish(resource body, int has_trailers, resource trailers, union result *result);

STREAMS("[method]output-stream.check-write") void stream_room(resource stream, union result *room);
STREAMS("[method]output-stream.write")
void stream_write(resource stream, const char *bytes, size_t size, union result *result);
STREAMS("[method]output-stream.subscribe") resource stream_subscribe(resource stream);
STREAMS("[resource-drop]output-stream") void stream_drop(resource stream);

POLL("[method]pollable.block") void pollable_block(resource pollable);
POLL("[resource-drop]pollable") void pollable_drop(resource pollable);

struct exchange {
    resource request, outparam, fields, response, body, stream;
    int has_response, has_sent_head;
};

/* A trap fails the request, which the load generator notices. */
static void require(int holds) {
    if (!holds)
        __builtin_trap();
}

/* The host asks for memory only to hand over the path. */
__attribute__((export_name("cabi_realloc"))) void *room_for_path(void *old, size_t old_size,
                                                                 size_t alignment, size_t size) {
    static _Alignas(8) char path[256];
    (void)old, (void)old_size, (void)alignment;
    require(size <= sizeof path);
    return path;
}

uint64_t monotonic_ns(void) { return clock_now(); }

uint32_t request_number(struct exchange *exchange) {
    struct optional_text path;
    request_path(exchange->request, &path);
    require(path.is_some);
    uint32_t number = 0;
    for (size_t at = 1; at < path.size; at++)
        number = 10 * number + (uint32_t)(path.text[at] - '0');
    return number;
}

static resource resource_in(const union result *result) {
    require(!result->is_error);
    return result->words[1];
}

void reply_begin(struct exchange *exchange, const struct field *fields, size_t count) {
    union result result;
    fields_from_list(fields, count, &result);
    exchange->fields = resource_in(&result);
}

void reply_add_field(struct exchange *exchange, const struct field *field) {
    union result result;
    fields_append(exchange->fields, field->name, field->name_size, field->value, field->value_size,
                  &result);
    require(!result.is_error);
}

static void make_response(struct exchange *exchange) {
    if (exchange->has_response)
        return;
    union result result;
    exchange->response = response_new(exchange->fields);
    response_body(exchange->response, &result);
    exchange->body = resource_in(&result);
    body_write(exchange->body, &result);
    exchange->stream = resource_in(&result);
    exchange->has_response = 1;
}

void reply_send_head(struct exchange *exchange) {
    if (exchange->has_sent_head)
        return;
    make_response(exchange);
    outparam_set(exchange->outparam, 0, exchange->response, 0, 0, 0, 0, 0, 0);
    exchange->has_sent_head = 1;
}

/* Nobody drains the body before the head is sent. */
static void await_room(struct exchange *exchange) {
    reply_send_head(exchange);
    resource pollable = stream_subscribe(exchange->stream);
    pollable_block(pollable);
    pollable_drop(pollable);
}

void reply_write(struct exchange *exchange, const char *bytes, size_t size) {
    make_response(exchange);
    while (size > 0) {
        union result result;
        stream_room(exchange->stream, &result);
        require(!result.is_error);
        size_t piece = result.wide[1] < size ? (size_t)result.wide[1] : size;
        if (piece == 0) {
            await_room(exchange);
            continue;
        }
        stream_write(exchange->stream, bytes, piece, &result);
        require(!result.is_error);
        bytes += piece;
        size -= piece;
    }
}

__attribute__((export_name("wasi:http/incoming-handler@0.2.0#handle"))) void
handle_request(resource request, resource outparam) {
    struct exchange exchange = {.request = request, .outparam = outparam};
    handle(&exchange);
    reply_send_head(&exchange);
    stream_drop(exchange.stream);
    union result result;
    body_finish(exchange.body, 0, 0, &result);
    require(!result.is_error);
    request_drop(request);
}
