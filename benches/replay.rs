//! How soon `mcp replay` answers, how fast, and in how much memory. `docs/performance.md` has the method.
//!
//! `cargo bench --profile dist --bench replay`

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod common;

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use common::{median, peak_memory};
use serde_json::{Value, json};

const ROUNDS: usize = 11;

struct Sample {
    first_answer_ms: f64,
    calls_per_second: f64,
    peak_mib: f64,
}

fn main() {
    println!("| Calls | File | First answer | Pipelined calls a second | Peak memory |\n|---|---|---|---|---|");
    for calls in [5_000, 50_000] {
        let (file, text) = (tempfile::NamedTempFile::new().unwrap(), cassette(calls));
        std::fs::write(&file, &text).unwrap();
        let samples: Vec<_> = (0..ROUNDS).map(|_| replay(file.path(), calls)).collect();
        let middle = |value: fn(&Sample) -> f64| median(&samples.iter().map(value).collect::<Vec<_>>());
        println!(
            "| {calls} | {:.1} MB | {:.1} ms | {:.0} | {:.1} MiB |",
            text.len() as f64 / 1e6,
            middle(|it| it.first_answer_ms),
            middle(|it| it.calls_per_second),
            samples.iter().map(|it| it.peak_mib).fold(0.0, f64::max),
        );
    }
}

/// Request 0 is the handshake, and each later one a call with arguments of its own.
fn request(id: usize, number: usize) -> Value {
    let call = json!({ "name": "echo", "arguments": { "message": format!("message number {number}") } });
    let (method, params) = if number == 0 { ("initialize", json!({})) } else { ("tools/call", call) };
    json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params })
}

fn response(id: usize, number: usize) -> Value {
    let content = json!([{ "type": "text", "text": format!("Echo: message number {number}") }]);
    json!({ "jsonrpc": "2.0", "id": id, "result": { "content": content } })
}

/// Marked as redacted, as a recorder leaves it.
fn cassette(calls: usize) -> String {
    let header =
        json!({ "type": "header", "cassetteVersion": 2, "transport": "stdio", "redaction": { "applied": true } });
    let entries = (0..=calls).flat_map(|number| {
        let frames = [("c2s", request(number, number)), ("s2c", response(number, number))];
        frames.map(|(direction, frame)| json!({ "type": "frame", "t": number, "dir": direction, "frame": frame }))
    });
    [header].into_iter().chain(entries).map(|line| format!("{line}\n")).collect()
}

/// The calls come in another order than the recorded one, and so under other ids.
fn replay(file: &Path, calls: usize) -> Sample {
    let mut order: Vec<_> = (1..=calls).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut order);
    let lines = |frame: fn(usize, usize) -> Value| -> String {
        (1..).zip(&order).map(|(id, number)| format!("{}\n", frame(id, *number))).collect()
    };
    let (requests, expected) = (lines(request), lines(response));

    let started = Instant::now();
    let mut command = Command::new(env!("CARGO_BIN_EXE_dsh-test"));
    let mut child =
        command.args(["mcp", "replay"]).arg(file).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
    input.write_all(format!("{}\n", request(0, 0)).as_bytes()).unwrap();
    output.read_line(&mut String::new()).unwrap();
    let first_answer_ms = started.elapsed().as_secs_f64() * 1000.0;

    let (started, mut answers) = (Instant::now(), String::with_capacity(expected.len()));
    std::thread::scope(|scope| {
        scope.spawn(|| input.write_all(requests.as_bytes()).unwrap());
        (0..calls).for_each(|_| assert_ne!(output.read_line(&mut answers).unwrap(), 0));
    });
    let calls_per_second = calls as f64 / started.elapsed().as_secs_f64();
    let peak_mib = peak_memory(child.id()).unwrap_or_default();
    drop(input);
    assert!(child.wait().unwrap().success() && answers == expected, "the answers are wrong");
    Sample { first_answer_ms, calls_per_second, peak_mib }
}
