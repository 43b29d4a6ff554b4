//! Shell lines that coding agents ran, against thirty command rules. No line is run.

use std::{fs, hint::black_box, time::Instant};

use assay_engine::{State, Verdict};

use crate::{decide, policy};

const ROUNDS: usize = 15;

fn median(mut times: Vec<f64>) -> f64 {
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// `corpus` has an object on each line, with `command` and perhaps `cwd`.
pub fn run(corpus: &str) {
    let policy = policy(include_str!("../commands.yaml"));
    let corpus = fs::read_to_string(corpus).unwrap();
    let inputs: Vec<&str> = corpus.lines().collect();
    let state = State::default();

    let mut refused = 0;
    for args in &inputs {
        if decide(&policy, "sh", args, &state).verdict() != Verdict::Allow {
            refused += 1;
        }
    }
    assert!(0 < refused && refused < inputs.len() / 2);

    // Each round goes through all lines, so that none is timed while it is still in the cache.
    let mut times = vec![Vec::new(); inputs.len()];
    for _ in 0..ROUNDS {
        for (args, times) in inputs.iter().zip(&mut times) {
            let started = Instant::now();
            black_box(decide(&policy, "sh", args, &state));
            times.push(started.elapsed().as_secs_f64() * 1e6);
        }
    }
    let mut by_line: Vec<f64> = times.into_iter().map(median).collect();
    by_line.sort_by(f64::total_cmp);
    println!("assay line p50\t{}", by_line[by_line.len() / 2]);
    println!("assay line p99\t{}", by_line[by_line.len() * 99 / 100]);
}
