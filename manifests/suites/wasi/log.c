/* Owns the gain from logging to standard output: one line is written. Argument: file or stdout.
 *
 * The file stays open, so that the destination is all that differs.
 */
#include "ring.h"

enum { LINE_SIZE = 32 };

static struct ring file;

static void log_to_file(void) {
    stamp(file.model, ring_next(&file));
    write_all(file.fd, file.model, LINE_SIZE);
}

static void log_to_stdout(void) {
    static uint32_t serial;
    stamp(file.model, serial++);
    write_stdout(file.model, LINE_SIZE);
}

int main(int argc, char **argv) {
    file = ring_create("log", LINE_SIZE, slots_for(LINE_SIZE));
    wasmdig_run(argc, argv, is_form(argc, argv, "file", "stdout") ? log_to_file : log_to_stdout);
    ring_check_written(&file);
    return wasmdig_done();
}
