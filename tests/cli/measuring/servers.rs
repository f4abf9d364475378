//! Servers that work, and servers that never listen, die, hang or lie.
//!
//! The stub only notes its port and sleeps. A thread of the test listens there in its place.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use super::rig::{Running, all_end, number, signal, single, wait_until};
use crate::support::{
    home::{Home, Ran},
    stub,
};

const SLEEPS: &str = r#"echo $$ >> "$top/pids"; echo "$2 $3" >> "$top/ports"; exec sleep 100"#;
const RUN: &str = "run -r stub --module handler.wat --request / --rounds 1 --measure throughput";
const GOOD: &str = "HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\nhello\n";

fn home_with(body: &str) -> Home {
    let home = single(body);
    home.extend(stub::SERVES);
    home.write("handler.wat", stub::HANDLER);
    home
}

/// What a port does with the request of each number.
type Answer = dyn Fn(u32) -> &'static str + Send + Sync;

fn answer_all(stream: TcpStream, answer: &Answer, requests: &Mutex<Vec<String>>) -> Option<()> {
    let mut reader = BufReader::new(&stream);
    for number in 0.. {
        let mut request = String::new();
        while !request.ends_with("\r\n\r\n") {
            reader
                .read_line(&mut request)
                .ok()
                .filter(|read| *read > 0)?;
        }
        let length = request.split("content-length: ").nth(1);
        let length = length.map_or(0, |rest| rest.lines().next().unwrap().parse().unwrap());
        (&mut reader)
            .take(length)
            .read_to_string(&mut request)
            .ok()?;
        if number == 0 {
            requests.lock().unwrap().push(request);
        }
        (&stream).write_all(answer(number).as_bytes()).ok()?;
    }
    None
}

/// Runs `line`, and answers on each port that a stub notes. Gives each connection's first request.
fn run_answering(
    home: &Home,
    line: &str,
    answer: impl Fn(u32) -> &'static str + Send + Sync + 'static,
) -> (Ran, Vec<String>) {
    let answer = Arc::new(answer);
    let requests = Arc::new(Mutex::new(Vec::new()));
    let mut known = home.text("ports").lines().count();
    let mut running = Running::start(home.command(line));
    wait_until("it ends", || {
        for line in home.text("ports").lines().skip(known) {
            known += 1;
            let port = line.split(' ').next().unwrap();
            let listener = TcpListener::bind(format!("127.0.0.1:{port}")).unwrap();
            let (answer, requests) = (answer.clone(), requests.clone());
            thread::spawn(move || {
                for stream in listener.incoming().flatten() {
                    let (answer, requests) = (answer.clone(), requests.clone());
                    thread::spawn(move || answer_all(stream, &*answer, &requests));
                }
            });
        }
        running.has_ended()
    });
    all_end(home);
    let requests = requests.lock().unwrap().clone();
    (running.finish(), requests)
}

#[track_caller]
fn assert_failure(home: &Home, status: &str, phrases: &[&str]) {
    let rows = home
        .sql("SELECT DISTINCT status, message FROM failures")
        .join("\n");
    assert!(rows.starts_with(status), "{rows}");
    for phrase in phrases {
        assert!(rows.contains(phrase), "`{phrase}` is not in {rows}");
    }
    assert_eq!(number(home, "SELECT count(value) FROM measures"), 0.0);
    all_end(home);
}

#[test]
fn a_handler_gets_its_request_and_three_measures_from_one_process() {
    let home = home_with(SLEEPS);
    home.write("order.json", "{id}");
    home.write("hello.txt", "\u{feff}hello\r\n");
    let line = "run -r stub --module handler.wat --request 'post /a?b=c' --header 'X-Y: {z}' \
                --body order.json --expect hello.txt --rate 300 --connections 3 --rounds 1";
    let (ran, requests) = run_answering(&home, line, |_| GOOD);
    ran.exits(0);
    for request in &requests {
        assert!(request.starts_with("POST /a?b=c HTTP/1.1\r\n"), "{request}");
        assert!(request.ends_with("x-y: {z}\r\n\r\n{id}"), "{request}");
    }
    // The runtime and its control.
    assert_eq!((home.text("ports").lines().count(), requests.len()), (2, 6));
    let measured = "SELECT measure, options FROM measures JOIN series USING (series, measure) WHERE value > 0 ORDER BY 1";
    let with_options = |measure| format!("{measure},\"connections=3,rate=300\"");
    assert_eq!(
        home.sql(measured),
        ["p50", "p99", "throughput"].map(with_options)
    );

    home.run(&line.replace("post", "POST")).exits(0);
    assert_eq!(home.text("ports").lines().count(), 2);
}

#[test]
fn copies_share_the_threads_out() {
    let home = home_with(SLEEPS);
    let line = "run -r stub --module handler.wat --request / --rounds 1 --threads 2 --copies 2";
    let (ran, _) = run_answering(&home, line, |_| GOOD);
    ran.exits(0).prints(&["2 servers"]);
    let ports = home.text("ports");
    let mut threads = ports
        .lines()
        .filter_map(|line| line.split(' ').nth(1))
        .collect::<Vec<_>>();
    threads.sort();
    assert_eq!(threads, ["1", "1", "2", "2"]);
    assert_eq!(number(&home, "SELECT count(scaling) FROM scaling"), 1.0);
}

#[test]
fn threads_that_copies_cannot_share_evenly_are_refused() {
    home_with(SLEEPS)
        .run("run -r stub --module handler.wat --request / --threads 3 --copies 2")
        .exits(2)
        .tells(&["multiple of --copies"]);
}

#[test]
fn a_server_is_not_profiled() {
    home_with(SLEEPS)
        .run("profile stub --module handler.wat --request /")
        .exits(2)
        .tells(&["a server cannot be profiled"]);
}

#[test]
fn a_snapshot_keeps_the_request_and_the_load() {
    let home = home_with(SLEEPS);
    home.write("order.json", "{}");
    let pin = RUN
        .replace("run", "pin")
        .replace("/ ", "'PUT /' --body order.json ");
    home.run(&format!("{pin} --connections 2")).exits(0);
    let (ran, requests) = run_answering(&home, "run --locked wasmdig.lock", |_| GOOD);
    ran.exits(0);
    assert_eq!(requests.len(), 4);
    assert!(requests[0].starts_with("PUT / ") && requests[0].ends_with("{}"));
}

#[test]
fn a_rate_beyond_the_server_gives_throughput_but_no_latency() {
    let home = home_with(SLEEPS);
    let line = format!("{RUN},p99 --connections 1 --rate 500");
    let (ran, _) = run_answering(&home, &line, |_| {
        thread::sleep(Duration::from_millis(10));
        GOOD
    });
    ran.prints(&["--rate"]);
    let measured = home.sql("SELECT measure FROM measures WHERE value IS NOT NULL");
    assert_eq!(measured, ["throughput"]);
}

#[test]
fn a_server_that_never_listens_is_a_stored_failure() {
    let home = home_with(SLEEPS);
    home.run(&format!("{RUN} --timeout 0.3"));
    assert_failure(&home, "timeout", &["never listened"]);

    let home = home_with("echo 'no such world' >&2");
    home.run(RUN);
    assert_failure(&home, "crash", &["never listened", "no such world"]);
}

#[test]
fn a_server_that_hangs_is_a_stored_failure() {
    let home = home_with(SLEEPS);
    let line = format!("{RUN} --timeout 2");
    run_answering(&home, &line, |number| if number < 3 { GOOD } else { "" });
    assert_failure(&home, "timeout", &["no reply"]);
}

#[test]
fn a_server_that_dies_under_load_is_a_stored_failure() {
    let home = home_with(SLEEPS);
    let pids = home.path("pids");
    run_answering(&home, &format!("{RUN} --connections 1"), move |number| {
        if number == 3 {
            let pids = std::fs::read_to_string(&pids).unwrap();
            signal("ABRT", pids.lines().last().unwrap());
        }
        GOOD
    });
    assert_failure(&home, "crash", &["SIGABRT"]);
}

#[test]
fn wrong_replies_give_no_figure() {
    const BUSY: &str = "HTTP/1.1 503 Busy\r\ncontent-length: 0\r\n\r\n";
    const OTHER: &str = "HTTP/1.1 200 OK\r\ncontent-length: 6\r\n\r\njello\n";
    let cases = [
        (0, BUSY, "status 503, not 200"),
        (3, BUSY, "requests failed"),
        (0, OTHER, "`jello`, not `hello`"),
        (3, OTHER, "body differs"),
    ];
    for (good, wrong, phrase) in cases {
        let home = home_with(SLEEPS);
        home.write("hello.txt", "hello\n");
        let line = format!("{RUN} --expect hello.txt --connections 1");
        run_answering(
            &home,
            &line,
            move |number| if number < good { GOOD } else { wrong },
        );
        assert_failure(&home, "wrong_output", &[phrase]);
    }
}

#[test]
fn no_server_outlives_a_killed_wasmdig() {
    let home = home_with(SLEEPS);
    let running = Running::start(home.command(RUN));
    wait_until("a server starts", || !home.text("ports").is_empty());
    assert!(running.kill());
    all_end(&home);
}

#[test]
fn what_cannot_be_served_is_refused_with_the_next_step() {
    let home = home_with(SLEEPS);
    home.write("plain.wasm", stub::module(""));
    let cases = [
        ("--module handler.wat", "--request"),
        ("--module plain.wasm --request /", "wasi:http"),
        ("--module plain.wasm --rate 5", "only to servers"),
        ("--module plain.wasm --measure p99", "only a server"),
        (
            "--module handler.wat --request / --measure startup",
            "throughput",
        ),
        (
            "--module handler.wat --request http://host.invalid/",
            "no host",
        ),
        (
            "--module handler.wat --request / --connections 0",
            "from 1 to 512",
        ),
        ("--module handler.wat --request / --status 7", "200 to 599"),
    ];
    for (flags, phrase) in cases {
        let ran = home.run(&format!("run -r stub {flags}"));
        assert_ne!(ran.status, Some(0), "{ran}");
        ran.tells(&[phrase]);
    }
    assert_eq!(home.text("pids"), "");
}

#[test]
fn a_dry_run_counts_each_server_once_and_its_time_at_the_fixed_rate() {
    let home = home_with(SLEEPS);
    // The server and its control each take 0.53 s, and 200 requests at 20 a second take 10 s more.
    home.run("run -r stub --module handler.wat --request / --rate 20 --rounds 1 --dry-run")
        .exits(0)
        .tells(&["and 2 processes: about 22 s"]);
}
