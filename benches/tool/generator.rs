//! The load generator beside `wrk`, against the native twin of the `http` suite's empty handler.

use std::{
    net::{TcpListener, TcpStream},
    process::Command,
};

use crate::{
    in_turn, seconds, show,
    support::{
        home::{Home, wait_until},
        stub,
    },
};

/// The requests a second that `wrk` gets, with one thread as wasmdig has.
fn rate_of_wrk(home: &Home) -> f64 {
    let free = TcpListener::bind("127.0.0.1:0").unwrap().local_addr();
    let address = free.unwrap();
    let mut twin = Command::new(home.path("twin"))
        .env("PORT", address.port().to_string())
        .env("THREADS", "1")
        .spawn()
        .unwrap();
    wait_until("the twin listens", || TcpStream::connect(address).is_ok());
    let output = Command::new("wrk")
        .args(["-t1", "-c16", "-d1s", &format!("http://{address}/")])
        .output();
    twin.kill().and_then(|()| twin.wait()).unwrap();
    let said = String::from_utf8(output.expect("this needs wrk").stdout).unwrap();
    assert!(
        !said.contains("errors") && !said.contains("Non-2xx"),
        "{said}"
    );
    let rate = said
        .lines()
        .find_map(|line| line.strip_prefix("Requests/sec:"));
    rate.expect("wrk gives a rate").trim().parse().unwrap()
}

pub fn against_wrk() {
    let home = Home::new();
    let sources = ["native.c", "empty.c"].map(|name| format!("manifests/suites/http/{name}"));
    seconds(
        Command::new("cc")
            .args(["-O3", "-pthread", "-o"])
            .arg(home.path("twin"))
            .args(sources),
    );
    // A native build is only measured beside a runtime, so the twin plays that part too.
    let twin = home.path("twin");
    let serve = format!("PORT=$2 THREADS=$3 exec '{}'", twin.display());
    home.publish(&[("1.0.0", "2025-01-01", &serve)]);
    home.extend(stub::SERVES);
    home.write("handler.wat", stub::HANDLER);
    home.write("nothing", "");
    let rate_of_ours = || {
        let line = "run -r stub --module handler.wat --request / --expect nothing --connections 16 \
                    --measure throughput --rounds 1 --again";
        home.run(line).exits(0);
        home.sql("SELECT value FROM measures")[0].parse().unwrap()
    };
    let [ours, theirs] = in_turn(15, rate_of_ours, || rate_of_wrk(&home));
    let found = format!(
        "{:.2}× wrk, {ours:.0} requests a second against {theirs:.0}",
        ours / theirs
    );
    show(
        "the load generator",
        found,
        "at least 0.8×",
        ours >= 0.8 * theirs,
    );
}
