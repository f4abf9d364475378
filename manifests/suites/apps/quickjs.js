// The functions that QuickJS runs. The value of the script is the object that holds them.

/** Turns orders, one JSON document to a line, into a JSON list of invoices. */
function invoices(text) {
  const paid = text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter((order) => order.paid);
  const cost = (sum, { count, price }) => sum + count * Math.round(price * 100);
  const list = paid.map(({ items, ...order }) => ({ ...order, cents: items.reduce(cost, 0) }));
  return JSON.stringify(list.sort((a, b) => b.cents - a.cents || a.id - b.id));
}

/** Adds up the bytes that a web server sent, by method, kind of path and status. */
function traffic(log) {
  const request = /^[\d.]+ \S+ \S+ \[[^\]]+\] "(\w+) ([^ ?]+)\S* HTTP\/[\d.]+" (\d{3}) (\d+)/gm;
  const sent = new Map();
  for (const [, method, path, status, bytes] of log.matchAll(request)) {
    const key = `${method} ${path.replace(/\d+/g, ":id")} ${status}`;
    sent.set(key, (sent.get(key) ?? 0) + Number(bytes));
  }
  return [...sent].join("\n");
}

/** A node of a search tree that keeps itself balanced, as Adelson-Velsky and Landis described. */
class Branch {
  constructor(word) {
    this.word = word;
    this.count = 1;
    this.height = 1;
    this.children = [null, null];
  }

  heightOf(side) {
    return this.children[side]?.height ?? 0;
  }

  measure() {
    this.height = 1 + Math.max(this.heightOf(0), this.heightOf(1));
    return this;
  }

  lift(side) {
    const child = this.children[side];
    this.children[side] = child.children[1 - side];
    child.children[1 - side] = this.measure();
    return child.measure();
  }

  add(word) {
    if (word === this.word) {
      this.count++;
      return this;
    }
    const side = word < this.word ? 0 : 1;
    const child = this.children[side]?.add(word) ?? new Branch(word);
    this.children[side] = child;
    if (child.height - this.heightOf(1 - side) < 2) return this.measure();
    if (child.heightOf(1 - side) > child.heightOf(side)) this.children[side] = child.lift(1 - side);
    return this.lift(side);
  }

  visit(each) {
    this.children[0]?.visit(each);
    each(this);
    this.children[1]?.visit(each);
  }
}

/** Counts the words of a text in such a tree, and lists them in order. */
function wordTree(text) {
  const [first, ...rest] = text.split(" ");
  let root = new Branch(first);
  for (const word of rest) root = root.add(word);
  const lines = [];
  root.visit(({ word, count, height }) => lines.push(`${word} ${count} ${height}`));
  return lines.join("\n");
}

({ invoices, traffic, wordTree });
