/* Owns the start of every program: it finds the workload that the third argument names, times it,
 * and checks the answer of each call.
 */
#include "app.h"
#include "wasmdig.h"

static const struct workload *chosen;

void app_fail(const char *message) { wasmdig_fail(message); }

/* Two running sums of whole words, as in Fletcher's checksum, keep the check a small part of a
 * call. The second sum makes the order of the words count. */
static inline uint32_t digest(unsigned char *bytes, size_t size, int wipes) {
    uint64_t sum = 0, sum_of_sums = 0, word;
    size_t at = 0;
    for (; at + sizeof word <= size; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        sum += word;
        sum_of_sums += sum;
        if (wipes)
            memset(bytes + at, 0, sizeof word);
    }
    for (word = 0; at < size; at++) {
        word = word << 8 | bytes[at];
        if (wipes)
            bytes[at] = 0;
    }
    return app_mix(app_mix(app_mix((uint32_t)size, sum), sum_of_sums), word);
}

uint32_t app_digest(const void *bytes, size_t size) { return digest((void *)bytes, size, 0); }

uint32_t app_take_digest(void *bytes, size_t size) { return digest(bytes, size, 1); }

static void checked_call(void) {
    uint32_t answer = chosen->call();
    if (answer != chosen->answer) {
        char message[80];
        snprintf(message, sizeof message, "the answer is 0x%08x, and should be 0x%08x",
                 (unsigned)answer, (unsigned)chosen->answer);
        wasmdig_fail(message);
    }
}

int main(int argc, char **argv) {
    app_require(argc > 3, "the arguments are the warm-up, the budget and a workload's name");
    chosen = workloads;
    while (chosen->name != NULL && strcmp(chosen->name, argv[3]) != 0)
        chosen++;
    app_require(chosen->name != NULL, "this program has no workload of that name");
    chosen->prepare();
    wasmdig_run(argc, argv, checked_call);
    return wasmdig_done();
}
