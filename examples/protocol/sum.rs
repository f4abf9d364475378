//! A benchmark in Rust that speaks the line protocol itself, and can take turns.

use std::{hint::black_box, time::Instant};

fn time(calls: u64) -> u128 {
    let began = Instant::now();
    for _ in 0..calls {
        assert_eq!((1..=1000u64).map(black_box).sum::<u64>(), 500_500);
    }
    began.elapsed().as_nanos()
}

/// Makes as many calls as each line of input asks for, until a line says 0.
fn take_turns() {
    println!("@wasmdig ready");
    let counts = std::io::stdin()
        .lines()
        .map(|line| line.unwrap().parse().unwrap());
    for calls in counts.take_while(|calls| *calls > 0) {
        println!("@wasmdig batch {calls} {}", time(calls));
    }
}

/// Makes batches of calls for the warm-up and the budget, which the arguments give in nanoseconds.
fn run_alone(mut spent_ns: u128) {
    let wanted_ns: u128 = std::env::args()
        .skip(1)
        .map(|ns| ns.parse::<u128>().unwrap())
        .sum();
    while spent_ns < wanted_ns {
        let ns = time(2000);
        println!("@wasmdig batch 2000 {ns}");
        spent_ns += ns;
    }
}

fn main() {
    let cold_ns = time(1);
    println!("@wasmdig cold {cold_ns}");
    if std::env::var_os("WASMDIG_TURNS").is_some() {
        take_turns();
    } else {
        run_alone(cold_ns);
    }
    println!("@wasmdig done");
}
