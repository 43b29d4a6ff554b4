//! Round trips over stdio, one request at a time, beside `cat`.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
};

use crate::{Side, compare};

/// The least that a server can do: answer each line under its id.
pub fn echo_server() {
    for line in std::io::stdin().lines().map(Result::unwrap) {
        let id = &line[..line.find(",\"method\"").unwrap()];
        let answer = format!(
            "{id},\"result\":{{\"content\":[{{\"type\":\"text\",\"text\":\"done\"}}]}}}}\n"
        );
        std::io::stdout().write_all(answer.as_bytes()).unwrap();
    }
}

/// The answers to even and to odd requests must hold the two `expected` texts.
fn side(
    name: &str,
    command: &[&str],
    params: fn(usize) -> String,
    expected: [&'static str; 2],
) -> Side<'static> {
    let mut command_line = Command::new(command[0]);
    let mut child = command_line
        .args(&command[1..])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = child.stdin.take().unwrap();
    let mut output = BufReader::new(child.stdout.take().unwrap());
    let mut audit = child.stderr.take().unwrap();
    std::thread::spawn(move || {
        std::io::copy(&mut audit, &mut std::io::sink()).unwrap();
        child.wait()
    });
    let request = |n| {
        format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":{n},\"method\":\"tools/call\",\"params\":{}}}\n",
            params(n)
        )
    };
    let requests: Vec<_> = (0..1000).map(request).collect();
    let mut answer = String::new();
    let work = move |n: usize| {
        input
            .write_all(requests[n % requests.len()].as_bytes())
            .unwrap();
        answer.clear();
        output.read_line(&mut answer).unwrap();
        assert!(answer.contains(expected[n % 2]), "{answer}");
    };
    (name.into(), Box::new(work))
}

fn question(n: usize) -> String {
    let args = format!(
        r#"{{"percent":{},"order_id":"ord_{n}"}}"#,
        n % 30 + n % 2 * 31
    );
    format!(
        r#"{{"name":"assay_check_args","arguments":{{"target_tool":"apply_discount","args":{args}}}}}"#
    )
}

fn discount(n: usize) -> String {
    format!(
        r#"{{"name":"apply_discount","arguments":{{"percent":{},"order_id":"ord_{n}"}}}}"#,
        n % 30
    )
}

pub fn run(assay: &str, policy: &str) {
    let this = std::env::current_exe().unwrap().display().to_string();
    compare(vec![
        side("cat", &["cat"], question, ["percent"; 2]),
        side(
            "server",
            &[assay, "mcp-server", "--policy", policy],
            question,
            [r#""allowed":true"#, r#""suggested_fix":{"percent":30}"#],
        ),
        side("direct", &[&this, "echo-server"], discount, ["done"; 2]),
        side(
            "proxied",
            &[
                assay,
                "proxy",
                "--policy",
                policy,
                "--",
                &this,
                "echo-server",
            ],
            discount,
            ["done"; 2],
        ),
    ]);
}
