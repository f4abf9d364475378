/* Owns SQLite's workloads, on a shop's database in memory. */
#include "app.h"
#include "sqlite3.h"

#include <string.h>

enum { CUSTOMERS = 200, ORDERS = 4000, NEW_ORDERS = 300, LOOKUPS = 300 };

struct order {
    int customer, day, cents;
    const char *product;
};

static sqlite3 *db;
static struct order new_orders[NEW_ORDERS];
static int wanted[LOOKUPS];

/* SQLite is built without its layer for the operating system, which differs between targets. A
 * database in memory asks that layer for nothing but a seed. */
static int fixed_seed(sqlite3_vfs *vfs, int size, char *seed) {
    memset(seed, 0, (size_t)size);
    return size;
}

int sqlite3_os_init(void) {
    static sqlite3_vfs vfs = {
        .iVersion = 1, .mxPathname = 64, .zName = "none", .xRandomness = fixed_seed};
    return sqlite3_vfs_register(&vfs, 1);
}

int sqlite3_os_end(void) { return SQLITE_OK; }

static void expect(int status, int expected) {
    if (status != expected)
        app_fail(sqlite3_errmsg(db));
}

static sqlite3_stmt *compile(const char *sql) {
    sqlite3_stmt *statement;
    expect(sqlite3_prepare_v2(db, sql, -1, &statement, NULL), SQLITE_OK);
    return statement;
}

/* Runs a statement, and adds every value of its rows to the digest. */
static uint32_t run(sqlite3_stmt *statement, uint32_t digest) {
    int status;
    while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
        for (int column = 0; column < sqlite3_column_count(statement); column++) {
            if (sqlite3_column_type(statement, column) == SQLITE_TEXT) {
                const unsigned char *text = sqlite3_column_text(statement, column);
                size_t size = (size_t)sqlite3_column_bytes(statement, column);
                digest = app_mix(digest, app_digest(text, size));
            } else {
                digest = app_mix(digest, (uint64_t)sqlite3_column_int64(statement, column));
            }
        }
    }
    expect(status, SQLITE_DONE);
    sqlite3_reset(statement);
    return digest;
}

static uint32_t query(const char *sql) {
    sqlite3_stmt *statement = compile(sql);
    uint32_t digest = run(statement, 0);
    sqlite3_finalize(statement);
    return digest;
}

static struct order random_order(void) {
    struct order order;
    order.customer = 1 + (int)app_random(CUSTOMERS);
    order.day = (int)app_random(365);
    order.cents = 100 + (int)app_random(20000);
    order.product = app_word();
    return order;
}

static void insert(const struct order *orders, int count) {
    sqlite3_stmt *statement =
        compile("INSERT INTO orders (customer, day, cents, product) VALUES (?, ?, ?, ?)");
    for (int at = 0; at < count; at++) {
        sqlite3_bind_int(statement, 1, orders[at].customer);
        sqlite3_bind_int(statement, 2, orders[at].day);
        sqlite3_bind_int(statement, 3, orders[at].cents);
        sqlite3_bind_text(statement, 4, orders[at].product, -1, SQLITE_STATIC);
        run(statement, 0);
    }
    sqlite3_finalize(statement);
}

static void open_empty(void) {
    expect(sqlite3_open(":memory:", &db), SQLITE_OK);
    query("CREATE TABLE customers (id INTEGER PRIMARY KEY, name TEXT, region INTEGER)");
    query("CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER NOT NULL,"
          " day INTEGER, cents INTEGER CHECK (cents > 0), product TEXT)");
    query("CREATE INDEX orders_by_customer ON orders (customer, day)");
    for (int at = 0; at < NEW_ORDERS; at++)
        new_orders[at] = random_order();
}

static void open_filled(void) {
    open_empty();
    query("BEGIN");
    sqlite3_stmt *statement = compile("INSERT INTO customers (name, region) VALUES (?, ?)");
    for (int at = 0; at < CUSTOMERS; at++) {
        sqlite3_bind_text(statement, 1, app_word(), -1, SQLITE_STATIC);
        sqlite3_bind_int(statement, 2, (int)app_random(8));
        run(statement, 0);
    }
    sqlite3_finalize(statement);
    for (int done = 0; done < ORDERS; done += 100) {
        struct order orders[100];
        for (int at = 0; at < 100; at++)
            orders[at] = random_order();
        insert(orders, 100);
    }
    query("COMMIT");
    for (int at = 0; at < LOOKUPS; at++)
        wanted[at] = 1 + (int)app_random(ORDERS);
}

static uint32_t insert_orders(void) {
    query("BEGIN");
    insert(new_orders, NEW_ORDERS);
    query("COMMIT");
    uint32_t digest = query("SELECT count(*), sum(id * cents + customer * day), max(product)"
                            " FROM orders INDEXED BY orders_by_customer");
    query("DELETE FROM orders");
    return digest;
}

static uint32_t look_up_orders(void) {
    sqlite3_stmt *statement = compile("SELECT name, product, cents FROM orders"
                                      " JOIN customers ON customers.id = customer"
                                      " WHERE orders.id = ?");
    uint32_t digest = 0;
    for (int at = 0; at < LOOKUPS; at++) {
        sqlite3_bind_int(statement, 1, wanted[at]);
        digest = run(statement, digest);
    }
    sqlite3_finalize(statement);
    return digest;
}

static uint32_t report_sales(void) {
    return query("SELECT region, product, count(*), sum(cents) AS total FROM orders"
                 " JOIN customers ON customers.id = customer"
                 " WHERE day < 60 AND product LIKE '%e%'"
                 " GROUP BY region, product ORDER BY total DESC, region, product LIMIT 20");
}

const struct workload workloads[] = {
    {"sqlite_insert", open_empty, insert_orders, 0x90230846},
    {"sqlite_lookup", open_filled, look_up_orders, 0x018470f5},
    {"sqlite_report", open_filled, report_sales, 0x3109ff70},
    {0},
};
