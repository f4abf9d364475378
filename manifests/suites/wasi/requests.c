/* Owns the request loop, which answers each request with a header and a document, and logs it.
 * Argument: chatty or tuned. Files stand in for the connection, as old runtimes have no sockets.
 */
#include "ring.h"

enum {
    LINE_SIZE = 32,
    REQUEST_SIZE = 4 * LINE_SIZE,
    HEADER_SIZE = 8 * LINE_SIZE,
    DOCUMENT_SIZE = 1024,
    RESPONSE_SIZE = HEADER_SIZE + DOCUMENT_SIZE,
    SLOTS = 1024,
};

/* The fewest samples leave 20 beyond the 99th percentile. */
enum { FEWEST_SAMPLES = 2000, MOST_SAMPLES = 50000, SAMPLING_NS = 50000000 };

static struct ring requests, document, responses, journal;
static uint64_t arrived_ns;

static void note_progress(void) {
    require(wasmdig_now() >= arrived_ns, "the monotonic clock went backwards");
}

static void write_header_into(char *response) {
    memcpy(response, responses.model, HEADER_SIZE);
    stamp(response, ring_next(&responses));
}

/* 30 WASI calls, of which each open makes two. */
static void serve_chatty(void) {
    arrived_ns = wasmdig_now();
    char *request = allocate(REQUEST_SIZE), *response = allocate(RESPONSE_SIZE);

    uint32_t serial = ring_next(&requests);
    for (size_t at = 0; at < REQUEST_SIZE; at += LINE_SIZE)
        read_all(requests.fd, request + at, LINE_SIZE);
    ring_check_ends(&requests, request, serial);
    note_progress();

    require(size_by_path("document") == DOCUMENT_SIZE, "stat gave the wrong size");
    int fd = open_file("document", O_RDONLY);
    require(size_by_descriptor(fd) == DOCUMENT_SIZE, "fstat gave the wrong size");
    read_all(fd, response + HEADER_SIZE, DOCUMENT_SIZE);
    close_file(fd);
    note_progress();

    write_header_into(response);
    for (size_t at = 0; at < HEADER_SIZE; at += LINE_SIZE)
        write_all(responses.fd, response + at, LINE_SIZE);
    note_progress();
    write_all(responses.fd, response + HEADER_SIZE, DOCUMENT_SIZE);
    note_progress();

    /* Seeks where a service would append, which keeps the file's size fixed. Write-only would do,
     * but Wasmer would then refuse the final check its read through the other descriptor. */
    fd = open_file("log", O_RDWR);
    seek_to(fd, ring_offset(&journal, ring_slot(&journal, journal.serial)));
    stamp(journal.model, journal.serial++);
    write_all(fd, journal.model, LINE_SIZE);
    close_file(fd);
    note_progress();

    free(request);
    free(response);
}

/* 5 WASI calls. */
static void serve_tuned(void) {
    static _Alignas(BUFFER_ALIGNMENT) char request[REQUEST_SIZE], response[RESPONSE_SIZE];
    arrived_ns = wasmdig_now();

    uint32_t serial = ring_next(&requests);
    read_all(requests.fd, request, REQUEST_SIZE);
    ring_check_ends(&requests, request, serial);

    response[RESPONSE_SIZE - 1] = 0;
    for (size_t done = 0; done < DOCUMENT_SIZE;) {
        ssize_t moved =
            pread(document.fd, response + HEADER_SIZE + done, DOCUMENT_SIZE - done, (off_t)done);
        require_call(moved >= 0, "pread");
        require(moved > 0, "pread found no document");
        done += (size_t)moved;
    }

    write_header_into(response);
    write_all(responses.fd, response, RESPONSE_SIZE);

    stamp(journal.model, serial);
    write_stdout(journal.model, LINE_SIZE);
}

static int ascending(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

/* Runs after the batches, when the runtime is warm. Requests follow each other with no pause, so
 * one's latency is the time until the next arrives, and measuring it adds no call. */
static void report_latency(void (*serve)(void)) {
    static uint64_t latency_ns[MOST_SAMPLES];
    /* Touched now, so that no request pays for a page fault here. */
    memset(latency_ns, 0xff, sizeof latency_ns);

    serve();
    uint64_t start_ns = arrived_ns;
    size_t count = 0;
    while (count < FEWEST_SAMPLES ||
           (count < MOST_SAMPLES && arrived_ns - start_ns < SAMPLING_NS)) {
        uint64_t previous_ns = arrived_ns;
        serve();
        require(arrived_ns >= previous_ns, "the monotonic clock went backwards");
        latency_ns[count++] = arrived_ns - previous_ns;
    }
    qsort(latency_ns, count, sizeof *latency_ns, ascending);

    if (arrived_ns > start_ns)
        wasmdig_metric("requests_per_s", 1e9 * (double)count / (double)(arrived_ns - start_ns));
    /* A median of zero means that the clock is too coarse to time one request. */
    if (latency_ns[count / 2] > 0) {
        wasmdig_metric("p50_ns", (double)latency_ns[count / 2]);
        wasmdig_metric("p99_ns", (double)latency_ns[count * 99 / 100]);
    }
}

int main(int argc, char **argv) {
    void (*serve)(void) = is_form(argc, argv, "chatty", "tuned") ? serve_chatty : serve_tuned;
    requests = ring_create("requests", REQUEST_SIZE, SLOTS);
    document = ring_create("document", DOCUMENT_SIZE, 1);
    responses = ring_create("responses", RESPONSE_SIZE, SLOTS);
    journal = ring_create("log", LINE_SIZE, SLOTS);
    /* For the final check. Sampling alone overwrites every slot with a real response. */
    memcpy(responses.model + HEADER_SIZE, document.model, DOCUMENT_SIZE);

    wasmdig_run(argc, argv, serve);
    report_latency(serve);
    ring_check_written(&responses);
    ring_check_written(&journal);
    return wasmdig_done();
}
