//! A benchmark in Rust that speaks the line protocol itself.

use std::{hint::black_box, time::Instant};

fn time(calls: u32) -> u128 {
    let began = Instant::now();
    for _ in 0..calls {
        assert_eq!((1..=1000u64).map(black_box).sum::<u64>(), 500_500);
    }
    began.elapsed().as_nanos()
}

fn main() {
    // The arguments are the warm-up and the budget, in nanoseconds.
    let wanted_ns: u128 = std::env::args()
        .skip(1)
        .map(|ns| ns.parse::<u128>().unwrap())
        .sum();
    let mut spent_ns = time(1);
    println!("@wasmdig cold {spent_ns}");
    while spent_ns < wanted_ns {
        let ns = time(2000);
        println!("@wasmdig batch 2000 {ns}");
        spent_ns += ns;
    }
    println!("@wasmdig done");
}
