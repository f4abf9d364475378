// WASI calls about the process: arguments, environment, clocks, sleep, randomness and exit.

#include "wasm2c-host.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>
#include <time.h>

#ifndef __APPLE__
#include <sys/random.h>
#endif

static u32 store_sizes(Host *host, Strings strings, u32 count_at, u32 size_at) {
    u32 size = 0;
    for (u32 index = 0; index < strings.count; index++) {
        size += (u32)strlen(strings.items[index]) + 1;
    }
    u32 error = guest_store_u32(host, count_at, strings.count);
    return error ? error : guest_store_u32(host, size_at, size);
}

static u32 store_strings(Host *host, Strings strings, u64 pointers_at, u64 text_at) {
    for (u32 index = 0; index < strings.count; index++) {
        u64 size = strlen(strings.items[index]) + 1;
        if (guest_store_u32(host, pointers_at + index * sizeof(u32), (u32)text_at) ||
            guest_store(host, text_at, strings.items[index], size)) {
            return WASI_EFAULT;
        }
        text_at += size;
    }
    return WASI_SUCCESS;
}

u32 WASI_CALL(args_sizes_get)(Host *host, u32 count_at, u32 size_at) {
    return store_sizes(host, host->args, count_at, size_at);
}

u32 WASI_CALL(args_get)(Host *host, u32 pointers_at, u32 text_at) {
    return store_strings(host, host->args, pointers_at, text_at);
}

u32 WASI_CALL(environ_sizes_get)(Host *host, u32 count_at, u32 size_at) {
    return store_sizes(host, host->env, count_at, size_at);
}

u32 WASI_CALL(environ_get)(Host *host, u32 pointers_at, u32 text_at) {
    return store_strings(host, host->env, pointers_at, text_at);
}

typedef int (*ClockQuery)(clockid_t, struct timespec *);

static u32 query_clock(ClockQuery query, u32 clock, u64 *nanoseconds) {
    static const clockid_t CLOCKS[] = {
        CLOCK_REALTIME,
#ifdef __APPLE__
        // There CLOCK_MONOTONIC counts whole microseconds.
        CLOCK_UPTIME_RAW,
#else
        CLOCK_MONOTONIC,
#endif
        CLOCK_PROCESS_CPUTIME_ID,
        CLOCK_THREAD_CPUTIME_ID,
    };
    if (clock >= sizeof CLOCKS / sizeof *CLOCKS) {
        return WASI_EINVAL;
    }
    struct timespec time;
    if (query(CLOCKS[clock], &time) < 0) {
        return wasi_errno();
    }
    *nanoseconds = (u64)time.tv_sec * NANOSECONDS_PER_SECOND + (u64)time.tv_nsec;
    return WASI_SUCCESS;
}

static u32 store_clock(Host *host, ClockQuery query, u32 clock, u32 at) {
    u64 nanoseconds = 0;
    u32 error = query_clock(query, clock, &nanoseconds);
    return error ? error : guest_store_u64(host, at, nanoseconds);
}

u32 WASI_CALL(clock_res_get)(Host *host, u32 clock, u32 resolution_at) {
    return store_clock(host, clock_getres, clock, resolution_at);
}

u32 WASI_CALL(clock_time_get)(Host *host, u32 clock, u64 precision, u32 time_at) {
    (void)precision;
    return store_clock(host, clock_gettime, clock, time_at);
}

// WASI's `subscription` to a clock, and its `event`.
typedef struct {
    u64 userdata;
    u8 type;
    _Alignas(8) u32 clock;
    u64 timeout;
    u64 precision;
    u16 is_absolute;
} Subscription;

typedef struct {
    u64 userdata;
    u16 error;
    u8 type;
    u8 unused[21];
} Event;

_Static_assert(sizeof(Subscription) == 48 && sizeof(Event) == 32, "WASI fixes these layouts");

// Offers only a wait for one clock, which is how a guest sleeps.
u32 WASI_CALL(poll_oneoff)(Host *host, u32 subscriptions_at, u32 events_at, u32 count,
                           u32 event_count_at) {
    enum { EVENT_CLOCK = 0 };
    Subscription wanted;
    const u8 *source = guest_bytes(host, subscriptions_at, sizeof wanted);
    if (!source) {
        return WASI_EFAULT;
    }
    memcpy(&wanted, source, sizeof wanted);
    if (count != 1 || wanted.type != EVENT_CLOCK) {
        return count == 0 ? WASI_EINVAL : WASI_ENOTSUP;
    }

    u64 now = 0;
    u32 error = query_clock(clock_gettime, wanted.clock, &now);
    if (error) {
        return error;
    }
    u64 wait = wanted.timeout;
    if (wanted.is_absolute) {
        wait = wait > now ? wait - now : 0;
    }
    struct timespec left = {(time_t)(wait / NANOSECONDS_PER_SECOND),
                            (long)(wait % NANOSECONDS_PER_SECOND)};
    while (nanosleep(&left, &left) < 0 && errno == EINTR) {
    }

    Event event = {.userdata = wanted.userdata, .type = EVENT_CLOCK};
    error = guest_store(host, events_at, &event, sizeof event);
    return error ? error : guest_store_u32(host, event_count_at, 1);
}

u32 WASI_CALL(random_get)(Host *host, u32 at, u32 length) {
    u8 *bytes = guest_bytes(host, at, length);
    if (!bytes) {
        return WASI_EFAULT;
    }
#ifdef __APPLE__
    arc4random_buf(bytes, length);
#else
    for (u32 done = 0; done < length;) {
        ssize_t filled = getrandom(bytes + done, length - done, 0);
        if (filled >= 0) {
            done += (u32)filled;
        } else if (errno != EINTR) {
            return wasi_errno();
        }
    }
#endif
    return WASI_SUCCESS;
}

u32 WASI_CALL(sched_yield)(Host *host) {
    (void)host;
    return wasi_result(sched_yield());
}

void WASI_CALL(proc_exit)(Host *host, u32 status) {
    (void)host;
    // The system keeps only the low byte, which would turn 256 into success.
    exit(status <= UINT8_MAX ? (int)status : EXIT_FAILURE);
}
