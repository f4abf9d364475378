import initialise from "@sqlite.org/sqlite-wasm";

const sqlite3 = await initialise();
const db = new sqlite3.oo1.DB(":memory:");

/**
 * Fills a table through a prepared statement, sums it by group, and drops it.
 *
 * @param {number} rows
 */
export function insertAndReport(rows) {
    db.exec("BEGIN; CREATE TABLE sales (id INTEGER PRIMARY KEY, shop TEXT, cents INTEGER)");
    const insert = db.prepare("INSERT INTO sales VALUES (?, ?, ?)");
    for (let id = 0; id < rows; id++) {
        insert.bind([id, `shop ${id % 4}`, (id * 7919) % 1000]).stepReset();
    }
    insert.finalize();
    const report = db.selectArrays("SELECT shop, sum(cents) FROM sales GROUP BY shop ORDER BY shop");
    db.exec("ROLLBACK");
    return report.join("; ");
}
