/* Owns the files that the programs read and write, and the check of their contents.
 *
 * A ring is a file of equal records that is rewound at its end. Its size is therefore fixed
 * whatever the budget, and one seek is shared among a whole lap of calls. Each record is a line of
 * text that starts with a serial number, so a transfer that was lost or misplaced shows.
 */
#ifndef RING_H
#define RING_H

#include "support.h"

enum { STAMP_SIZE = 8 };

struct ring {
    int fd;
    size_t size;     /* Of one record. */
    uint32_t slots;  /* A power of two, so that finding a slot needs no division. */
    uint32_t serial; /* Of the next record. Creating the file uses up the first lap. */
    char *model;     /* What every record holds after its stamp. */
};

static inline void stamp(char *record, uint32_t serial) {
    for (int i = STAMP_SIZE - 1; i >= 0; i--, serial >>= 4)
        record[i] = "0123456789abcdef"[serial & 15];
}

static inline int has_stamp(const char *record, uint32_t serial) {
    char wanted[STAMP_SIZE];
    stamp(wanted, serial);
    return memcmp(record, wanted, STAMP_SIZE) == 0;
}

static inline uint32_t ring_slot(const struct ring *ring, uint32_t serial) {
    return serial & (ring->slots - 1);
}

/* A ring of several slots starts one spare record into its file. After a seek to offset 0, Bun
 * stops advancing on writes, which would leave it with no figure for any of them. */
static inline off_t ring_offset(const struct ring *ring, uint32_t slot) {
    return (off_t)(slot + (ring->slots > 1)) * (off_t)ring->size;
}

/* Enough slots to make the seek negligible, in a lap of at most 8 MiB. */
static inline uint32_t slots_for(size_t size) {
    uint32_t slots = 1024;
    while (slots > 1 && size > ((size_t)8 << 20) / slots)
        slots /= 2;
    return slots;
}

/* The file starts full, so that timed writes never pay for growing it. */
static inline struct ring ring_create(const char *path, size_t size, uint32_t slots) {
    require(size > STAMP_SIZE, "a record must be longer than its stamp");
    enter_scratch();
    struct ring ring = {open_file(path, O_RDWR | O_CREAT | O_TRUNC), size, slots, slots,
                        allocate(size)};
    for (size_t i = 0; i < size; i++)
        ring.model[i] = (char)('a' + i % 23);
    ring.model[size - 1] = '\n';
    write_all(ring.fd, ring.model, (size_t)ring_offset(&ring, 0));
    for (uint32_t slot = 0; slot < slots; slot++) {
        stamp(ring.model, slot);
        write_all(ring.fd, ring.model, size);
    }
    /* Also waits for Wasmer, which finishes writes in the background and could stat too early. */
    require(read(ring.fd, ring.model, 1) == 0, "a new file is longer than what was written to it");
    return ring;
}

/* Returns the serial of the record that the caller must now transfer. */
static inline uint32_t ring_next(struct ring *ring) {
    if (ring_slot(ring, ring->serial) == 0)
        seek_to(ring->fd, ring_offset(ring, 0));
    return ring->serial++;
}

/* Looks only at the ends, since comparing every byte would cost as much as the read. It then
 * spoils them, so that a read that does nothing cannot pass on the strength of the one before. */
static inline void ring_check_ends(const struct ring *ring, char *record, uint32_t serial) {
    require(has_stamp(record, ring_slot(ring, serial)) && record[ring->size - 1] == '\n',
            "a read returned the wrong bytes");
    record[0] = record[ring->size - 1] = 0;
}

/* Compares the whole file with a lap of records that starts at serial `oldest`. */
static inline void ring_check_lap(const struct ring *ring, uint32_t oldest) {
    char *record = allocate(ring->size);
    seek_to(ring->fd, ring_offset(ring, 0));
    for (uint32_t slot = 0; slot < ring->slots; slot++) {
        read_all(ring->fd, record, ring->size);
        require(
            has_stamp(record, oldest + ring_slot(ring, slot - oldest)) &&
                memcmp(record + STAMP_SIZE, ring->model + STAMP_SIZE, ring->size - STAMP_SIZE) == 0,
            "a file does not hold what was written to it");
    }
    require(read(ring->fd, record, 1) == 0, "a file is longer than what was written to it");
    free(record);
}

static inline void ring_check_written(const struct ring *ring) {
    ring_check_lap(ring, ring->serial - ring->slots);
}

static inline void ring_check_unchanged(const struct ring *ring) { ring_check_lap(ring, 0); }

/* Above 1, the runtime split transfers, and the time of one is not the time of a call. */
static inline void ring_report_calls(const struct ring *ring, uint64_t calls) {
    wasmdig_metric("calls_per_op", (double)calls / (ring->serial - ring->slots));
}

#endif
