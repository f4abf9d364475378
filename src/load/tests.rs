//! The generator against servers that misbehave.

use std::{
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
    thread,
    time::Duration,
};

use super::*;

const GOOD: &str = "HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhello";
const PATIENCE: Duration = Duration::from_secs(60);

/// Answers the request of each number with these bytes. It closes the connection after any reply
/// that does not end as a good one does.
fn serve(answer: fn(u64) -> &'static str) -> (u16, Arc<AtomicU64>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let seen = Arc::new(AtomicU64::new(0));
    let counter = seen.clone();
    thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let counter = counter.clone();
            thread::spawn(move || {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                for _ in lines.filter(String::is_empty) {
                    let reply = answer(counter.fetch_add(1, Ordering::SeqCst));
                    let is_last = !reply.ends_with("5\r\n\r\nhello");
                    if (&stream).write_all(reply.as_bytes()).is_err() || is_last {
                        break;
                    }
                }
            });
        }
    });
    (port, seen)
}

fn generator(ports: &[u16], connections: usize, patience: Duration) -> Generator {
    let request = Request::new("/", &[], Vec::new()).unwrap();
    Generator::new(&request, ports, connections, patience).unwrap()
}

fn hello() -> Expectation {
    Expectation {
        status: 200,
        body: Some("hello".as_bytes().into()),
    }
}

fn forty_requests(answer: fn(u64) -> &'static str) -> Tally {
    generator(&[serve(answer).0], 1, PATIENCE).at_rate(1000, 40, &hello())
}

#[test]
fn every_reply_of_every_server_is_counted_once() {
    let servers = [serve(|_| GOOD), serve(|_| GOOD)];
    let mut generator = generator(&[servers[0].0, servers[1].0], 4, PATIENCE);
    let first = generator.back_to_back(Duration::from_millis(200), &hello());
    let second = generator.at_rate(1000, 40, &hello());
    let seen = servers.map(|(_, seen)| seen.load(Ordering::SeqCst));
    assert_eq!((first.errors, second.errors, second.replies), (0, 0, 40));
    assert_eq!(first.replies + 40, seen[0] + seen[1]);
    assert!(!seen.contains(&0), "{seen:?}");
}

#[test]
fn a_server_that_answers_nothing_has_no_rate() {
    let tally = forty_requests(|_| "");
    assert_eq!((tally.replies, tally.errors), (0, 40));
    assert!(tally.latencies.is_empty());
}

#[test]
fn errors_are_counted_and_never_timed() {
    let tally = forty_requests(|number| match number {
        3 => "HTTP/1.1 503 Busy\r\ncontent-length: 5\r\n\r\nhello",
        7 => "HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nhel",
        9 => "not HTTP at all\r\n\r\n",
        _ => GOOD,
    });
    assert_eq!((tally.replies, tally.errors), (37, 3));
    assert_eq!(tally.latencies.len(), 37);
    let (actual, expected) = (503, 200);
    assert_eq!(tally.fault, Some(Fault::WrongStatus { actual, expected }));
}

#[test]
fn a_body_that_differs_or_is_short_or_long_ends_the_load() {
    let answers: [fn(u64) -> &'static str; 3] = [
        |_| "HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\njello",
        |_| "HTTP/1.1 200 OK\r\ncontent-length: 4\r\n\r\nhell",
        |_| "HTTP/1.1 200 OK\r\ncontent-length: 10\r\n\r\nhellohello",
    ];
    for answer in answers {
        let tally = forty_requests(answer);
        assert_eq!((tally.replies, tally.errors), (0, 1));
        assert_eq!(tally.fault, Some(Fault::WrongBody));
    }
}

#[test]
fn a_reply_may_end_in_any_way_that_http_allows() {
    let tally = forty_requests(|number| match number % 4 {
        0 => {
            "HTTP/1.1 200 OK\r\nConnection: Close\r\nTransfer-Encoding: chunked\r\n\r\n\
             2\r\nhe\r\n3;note\r\nllo\r\n0\r\ntrailer: yes\r\n\r\n"
        }
        1 => "HTTP/1.0 200 OK\r\n\r\nhello",
        2 => "HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhello",
        _ => "HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-length: 5\r\n\r\nhello",
    });
    assert_eq!((tally.replies, tally.fault), (40, None));
}

/// Gives one reply on each connection and never closes any, so a client waits in vain if it sends a
/// second request or reads to the end.
fn serve_once(reply: String) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        let mut held = Vec::new();
        for mut stream in listener.incoming().flatten() {
            let mut lines = BufReader::new(&stream).lines().map_while(Result::ok);
            lines.find(String::is_empty);
            stream.write_all(reply.as_bytes()).ok();
            held.push(stream);
        }
    });
    port
}

fn client_of(reply: &str, line: &str, headers: &[&str]) -> Generator {
    let headers: Vec<String> = headers.iter().map(|line| line.to_string()).collect();
    let request = Request::new(line, &headers, Vec::new()).unwrap();
    Generator::new(&request, &[serve_once(reply.to_owned())], 1, PATIENCE).unwrap()
}

#[test]
fn a_connection_that_either_side_closes_is_not_used_again() {
    let with = |header: &str| GOOD.replacen("\r\n", &format!("\r\n{header}\r\n"), 1);
    let cases: [(String, &[&str]); 5] = [
        (GOOD.to_owned(), &["Connection: close"]),
        (GOOD.to_owned(), &["connection: TE", "Connection: a, CLOSE"]),
        (with("connection: keep-alive"), &["Connection: close"]),
        (with("connection: close\r\nconnection: keep-alive"), &[]),
        (GOOD.replace("1.1", "1.0"), &[]),
    ];
    for (reply, headers) in cases {
        let mut client = client_of(&reply, "/", headers);
        for _ in 0..3 {
            assert_eq!(client.fetch().unwrap().body, b"hello", "{reply}");
        }
    }
}

#[test]
fn a_reply_whose_end_or_coding_is_in_doubt_fails_at_once() {
    let chunks = "5\r\nhello\r\n0\r\n\r\n";
    let cases = [
        (
            "1.1",
            "content-length: 5\r\ncontent-length: 15",
            "two lengths, 5 and 15",
        ),
        ("1.1", "content-length: 15, 5", "two lengths, 15 and 5"),
        ("1.1", "content-length: +15", "not a number"),
        ("1.1", "content-length:", "not a number"),
        (
            "1.1",
            "content-length: 15\r\ntransfer-encoding: chunked",
            "both",
        ),
        (
            "1.1",
            "transfer-encoding: gzip\r\ncontent-length: 15",
            "`gzip`",
        ),
        ("1.1", "transfer-encoding: gzip, chunked", "`gzip`"),
        (
            "1.1",
            "transfer-encoding: chunked\r\ntransfer-encoding: br",
            "`br`",
        ),
        ("1.1", "transfer-encoding: chunked, chunked", "twice"),
        ("1.0", "transfer-encoding: chunked", "HTTP/1.0"),
    ];
    for (version, headers, cause) in cases {
        let reply = format!("HTTP/{version} 200 OK\r\n{headers}\r\n\r\n{chunks}");
        let fault = client_of(&reply, "/", &[]).fetch().unwrap_err();
        assert!(fault.to_string().contains(cause), "{headers}: {fault}");
    }
}

#[test]
fn a_length_may_be_repeated() {
    let reply = "HTTP/1.1 200 OK\r\ncontent-length: 5, 5\r\ncontent-length: 5\r\n\r\nhello";
    assert_eq!(client_of(reply, "/", &[]).fetch().unwrap().body, b"hello");
}

#[test]
fn a_reply_that_can_have_no_body_ends_with_its_head() {
    for (line, status) in [("HEAD /", 200), ("/", 204), ("/", 304)] {
        let reply = format!("HTTP/1.1 {status} X\r\ntransfer-encoding: gzip, chunked\r\n\r\n");
        let fetched = client_of(&reply, line, &[]).fetch().unwrap();
        assert_eq!((fetched.status, fetched.body.len()), (status, 0));
    }
}

#[test]
fn a_switch_of_protocols_is_the_reply_and_ends_the_connection() {
    let reply = "HTTP/1.1 101 Switching Protocols\r\nupgrade: other\r\n\r\nanother protocol";
    let mut client = client_of(reply, "/", &["Connection: upgrade", "Upgrade: other"]);
    for _ in 0..2 {
        let fetched = client.fetch().unwrap();
        assert_eq!((fetched.status, fetched.body.len()), (101, 0));
    }
}

#[test]
fn a_large_request_is_sent_while_its_echo_arrives() {
    let body: Vec<u8> = (0..32u32 << 20).map(|at| (at % 251) as u8).collect();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let ports = [listener.local_addr().unwrap().port()];
    thread::spawn(move || {
        let mut stream = &listener.accept().unwrap().0;
        let mut reader = BufReader::new(stream);
        let lines = (&mut reader).lines().map(Result::unwrap);
        let head = lines
            .take_while(|line| !line.is_empty())
            .collect::<Vec<_>>();
        let length = head.iter().find(|line| line.starts_with("content-length"));
        write!(stream, "HTTP/1.1 200 OK\r\n{}\r\n\r\n", length.unwrap()).unwrap();
        std::io::copy(&mut reader, &mut stream).ok();
    });
    let request = Request::new("POST /", &[], body.clone()).unwrap();
    let mut generator = Generator::new(&request, &ports, 1, PATIENCE).unwrap();
    assert!(generator.fetch().unwrap().body == body);
}

#[test]
fn a_stall_counts_against_every_request_that_was_due_during_it() {
    let tally = forty_requests(|number| {
        if number == 0 {
            thread::sleep(Duration::from_millis(300));
        }
        GOOD
    });
    // Timed from when each was sent, all but the first would seem instant.
    assert!(tally.latency_ns(0.0) > 250e6, "{}", tally.latency_ns(0.0));
}

#[test]
fn a_server_that_hangs_is_given_up_on() {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let ports = [silent.local_addr().unwrap().port()];
    let short = Duration::from_millis(50);
    let fetched = generator(&ports, 1, short).fetch();
    assert_eq!(fetched.unwrap_err(), Fault::Unanswered);
    let tally = generator(&ports, 2, short).at_rate(1000, 10, &hello());
    assert_eq!((tally.replies, tally.fault), (0, Some(Fault::Unanswered)));
}

#[test]
fn a_request_names_no_host_and_its_headers_stay_text() {
    let refusal = |line: &str, header: &str| {
        let request = Request::new(line, &[header.to_owned()], Vec::new());
        format!("{:#}", request.unwrap_err())
    };
    assert!(refusal("GET http://host.invalid/", "A: b").contains("no host"));
    assert!(refusal("GET /a b", "A: b").contains("not a request"));
    assert!(refusal("/", "A: b\r\nC: d").contains("not a header"));
    assert!(refusal("/", "Content-Length: 3").contains("follows from the body"));
    let request = Request::new(" post  /a?b=c ", &["A:b".to_owned()], Vec::new()).unwrap();
    assert_eq!(request.to_string(), "POST /a?b=c\na: b");
}
