/* Owns the native side of handler.h: as much of an HTTP/1.1 server as the suite needs.
 * It listens on the loopback port $PORT, and deals connections out to $THREADS worker threads.
 * Requests have no body, and a client awaits each reply before it sends the next. */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <time.h>
#include <unistd.h>

#include "handler.h"

enum { MAX_CONNECTIONS = 1024, MAX_THREADS = 256, MAX_HEAD = 1024 };

struct exchange {
    int socket;
    const char *request;
    char head[MAX_HEAD];
    size_t head_size;
    int has_sent_head;
};

/* What has arrived of a request. */
struct inbox {
    char text[MAX_HEAD];
    size_t size;
};

static void require(int holds, const char *what) {
    if (!holds) {
        perror(what);
        exit(1);
    }
}

uint64_t monotonic_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint32_t request_number(struct exchange *exchange) {
    const char *path = strchr(exchange->request, '/');
    return path ? (uint32_t)strtoul(path + 1, NULL, 10) : 0;
}

static void add_to_head(struct exchange *exchange, const char *text, size_t size) {
    require(exchange->head_size + size <= MAX_HEAD, "the head is too long");
    memcpy(exchange->head + exchange->head_size, text, size);
    exchange->head_size += size;
}

void reply_add_field(struct exchange *exchange, const struct field *field) {
    add_to_head(exchange, field->name, field->name_size);
    add_to_head(exchange, ": ", 2);
    add_to_head(exchange, field->value, field->value_size);
    add_to_head(exchange, "\r\n", 2);
}

void reply_begin(struct exchange *exchange, const struct field *fields, size_t count) {
    static const char status[] = "HTTP/1.1 200 OK\r\n";
    add_to_head(exchange, status, sizeof status - 1);
    for (size_t index = 0; index < count; index++)
        reply_add_field(exchange, &fields[index]);
}

/* The socket blocks, so a write is short only if the client has gone, which the next read shows. */
void reply_write(struct exchange *exchange, const char *bytes, size_t size) {
    if (exchange->has_sent_head) {
        (void)!write(exchange->socket, bytes, size);
        return;
    }
    add_to_head(exchange, "\r\n", 2);
    struct iovec parts[] = {{exchange->head, exchange->head_size}, {(void *)bytes, size}};
    (void)!writev(exchange->socket, parts, 2);
    exchange->has_sent_head = 1;
}

void reply_send_head(struct exchange *exchange) {
    if (!exchange->has_sent_head)
        reply_write(exchange, "", 0);
}

/* Reads what has arrived, and answers if that ends a request. Gives 0 once the client has gone. */
static int serve(int socket, struct inbox *inbox) {
    ssize_t count = read(socket, inbox->text + inbox->size, MAX_HEAD - 1 - inbox->size);
    if (count <= 0)
        return 0;
    inbox->size += (size_t)count;
    inbox->text[inbox->size] = 0;
    if (strstr(inbox->text, "\r\n\r\n")) {
        struct exchange exchange = {.socket = socket, .request = inbox->text};
        handle(&exchange);
        reply_send_head(&exchange);
        inbox->size = 0;
    }
    return 1;
}

/* The first descriptor that it watches is a pipe, by which new connections arrive. */
static void *work(void *pipe_ends) {
    struct pollfd watched[1 + MAX_CONNECTIONS] = {{.fd = *(int *)pipe_ends, .events = POLLIN}};
    struct inbox *inboxes = calloc(1 + MAX_CONNECTIONS, sizeof *inboxes);
    require(inboxes != NULL, "calloc");
    for (nfds_t count = 1;;) {
        if (poll(watched, count, -1) < 0)
            continue;
        for (nfds_t at = count - 1; at > 0; at--) {
            if (watched[at].revents && !serve(watched[at].fd, &inboxes[at])) {
                close(watched[at].fd);
                watched[at] = watched[--count];
                inboxes[at] = inboxes[count];
            }
        }
        if (watched[0].revents) {
            int socket;
            require(read(watched[0].fd, &socket, sizeof socket) == sizeof socket, "read");
            require(count <= MAX_CONNECTIONS, "too many connections");
            inboxes[count].size = 0;
            watched[count++] = (struct pollfd){.fd = socket, .events = POLLIN};
        }
    }
}

static int number_in(const char *variable, int most) {
    int number = getenv(variable) ? atoi(getenv(variable)) : 0;
    if (number < 1 || number > most) {
        fprintf(stderr, "set %s to a number from 1 to %d\n", variable, most);
        exit(2);
    }
    return number;
}

int main(void) {
    static int pipes[MAX_THREADS][2];
    int threads = number_in("THREADS", MAX_THREADS), on = 1;
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)number_in("PORT", 65535)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    signal(SIGPIPE, SIG_IGN);
    for (int index = 0; index < threads; index++) {
        pthread_t thread;
        require(pipe(pipes[index]) == 0, "pipe");
        require(pthread_create(&thread, NULL, work, pipes[index]) == 0, "pthread_create");
    }
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    require(bind(listener, (struct sockaddr *)&address, sizeof address) == 0, "bind");
    require(listen(listener, MAX_CONNECTIONS) == 0, "listen");
    for (int next = 0;; next = (next + 1) % threads) {
        int connection = accept(listener, NULL, NULL);
        require(connection >= 0, "accept");
        setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        require(write(pipes[next][1], &connection, sizeof connection) > 0, "write");
    }
}
