//! The benchmarks that need no more than Rust. Prints `name<TAB>microseconds` lines for `bench/run`.

mod commands;
mod delay;
mod history;
mod origins;
mod pipes;
mod single_call;

use std::time::{Duration, Instant};

use assay_engine::{Call, Cells, Decision, Meter, Policy, Scope, json::Json, yaml::Source};

/// One side of a comparison. It is given a counter, from which it picks its input.
type Side<'a> = (String, Box<dyn FnMut(usize) + 'a>);

/// The sides take turns, so that a slow moment of the machine hits them all. Each gets its median round.
fn compare(mut sides: Vec<Side>) {
    const ROUNDS: usize = 15;
    const ROUND: Duration = Duration::from_millis(40);
    let mut rounds = vec![Vec::new(); sides.len()];
    let mut counter = 0;
    for _ in 0..ROUNDS {
        for ((_, work), times) in sides.iter_mut().zip(&mut rounds) {
            let (started, first) = (Instant::now(), counter);
            while started.elapsed() < ROUND {
                (counter..counter + 16).for_each(&mut *work);
                counter += 16;
            }
            times.push(started.elapsed().as_secs_f64() * 1e6 / (counter - first) as f64);
        }
    }
    for ((name, _), mut times) in sides.into_iter().zip(rounds) {
        times.sort_by(f64::total_cmp);
        println!("{name}\t{}", times[ROUNDS / 2]);
    }
}

fn policy(text: &str) -> Policy {
    Policy::load(&[Source::new("bench", "bench", text)], &Default::default())
        .unwrap_or_else(|errors| panic!("{errors}"))
}

/// From JSON text to a decision, under a deadline as in the server.
fn decide(policy: &Policy, tool: &str, args: &str, cells: &dyn Cells) -> Decision {
    let deadline = Instant::now() + Duration::from_secs(2);
    let call = Call {
        tool: tool.into(),
        args: Some(Json::parse(args.as_bytes()).unwrap()),
        time: None,
        context: None,
        cwd: None,
        part: None,
    };
    policy
        .decide(
            &call,
            Scope::Everything,
            cells,
            &Meter::new(&|| Instant::now() >= deadline),
        )
        .unwrap()
}

fn main() {
    let arguments: Vec<_> = std::env::args().collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[1..] {
        ["echo-server"] => pipes::echo_server(),
        ["delay", target, "--port", own] => delay::run(target, own),
        ["single-call"] => single_call::run(),
        ["history"] => history::run(),
        ["origins"] => origins::run(),
        ["commands", corpus] => commands::run(corpus),
        ["pipes", assay, policy] => pipes::run(assay, policy),
        _ => panic!("run `bench/run`"),
    }
}
