//! One survey of generated plugins: its pace, its use of the processors, and whether anything grows.
//!
//! It reads `/proc`, so it needs Linux, and an otherwise idle machine that runs the engine too.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;

use crate::common::median;
use crate::measure::{HOST, docker};

/// One in this many throws as it starts.
const BROKEN_EVERY: usize = 10;

/// The survey's process as a result arrives.
struct Reading {
    resident_mib: f64,
    peak_mib: f64,
    threads: f64,
    descriptors: f64,
    containers: usize,
}

pub fn measure(template: &Path) {
    let count = std::env::var("BENCH_PLUGINS").map_or(200, |text| text.parse().expect("BENCH_PLUGINS is a number"));
    let scratch = tempfile::tempdir().unwrap();
    let list: String = (1..=count).map(|number| generate(template, scratch.path(), number) + "\n").collect();
    fs::write(scratch.path().join("list.txt"), list).unwrap();

    let (before, ticks_before, started) = (holdings(), processor_ticks(), Instant::now());
    let mut child = Command::new(env!("CARGO_BIN_EXE_dsh-test"))
        .args(["survey", "list.txt", "--dsh", HOST, "--output", "out", "--acknowledge-untrusted-code"])
        .current_dir(scratch.path())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let lines = BufReader::new(child.stdout.take().unwrap()).lines().map(Result::unwrap);
    let results = lines.inspect(|line| eprintln!("{line}")).filter(|line| line.starts_with('['));
    let readings: Vec<_> = results.filter_map(|_| read_process(child.id())).collect();
    assert!(child.wait().unwrap().success(), "the survey is incomplete");
    let (seconds, ticks, after) = (started.elapsed().as_secs_f64(), processor_ticks(), holdings());
    check_verdicts(&scratch.path().join("out/results.jsonl"), count);

    // The first tenth is still warming up, and in the last the workers run out of work.
    let tenth = (readings.len() / 10).max(1);
    let early_and_late = |value: fn(&Reading) -> f64| {
        let middle = |start: usize| median(&readings.iter().skip(start).take(tenth).map(value).collect::<Vec<_>>());
        format!("{:.0}, {:.0}", middle(tenth.min(readings.len() - 1)), middle(readings.len().saturating_sub(2 * tenth)))
    };
    let busy = 100.0 * (1.0 - (ticks.idle - ticks_before.idle) / (ticks.all - ticks_before.all));
    let files = walkdir::WalkDir::new(scratch.path().join("out")).into_iter();
    let bytes: u64 = files.map(|entry| entry.unwrap().metadata().unwrap().len()).sum();
    println!("| Survey of {count} plugins | |\n|---|---|");
    println!("| Time | {seconds:.0} s |\n| Plugins per hour | {:.0} |", count as f64 * 3600.0 / seconds);
    println!("| Use of all {} processors | {busy:.0}% |", std::thread::available_parallelism().unwrap());
    println!("| Resident MiB, second and ninth tenth | {} |", early_and_late(|it| it.resident_mib));
    println!("| Peak MiB | {:.0} |", readings.iter().map(|it| it.peak_mib).fold(0.0, f64::max));
    println!("| Threads, second and ninth tenth | {} |", early_and_late(|it| it.threads));
    println!("| Open files, second and ninth tenth | {} |", early_and_late(|it| it.descriptors));
    println!("| Containers before and after | {}, {} |", before.0, after.0);
    println!("| Most containers as a result arrived | {} |", readings.iter().map(|it| it.containers).max().unwrap());
    println!("| Images before and after | {}, {} |", before.1, after.1);
    println!("| Output for each plugin | {} kB |\n", bytes / 1000 / count as u64);
}

/// The template under a name of its own. Returns its line of the list.
fn generate(template: &Path, parent: &Path, number: usize) -> String {
    let name = format!("generated-{number}");
    fs::create_dir(parent.join(&name)).unwrap();
    for file in ["package.json", "cordis.patch.yml", "index.js"] {
        let mut text = fs::read_to_string(template.join(file)).unwrap().replace("case-echo-tool", &name);
        if file == "index.js" && number.is_multiple_of(BROKEN_EVERY) {
            text = "export function apply() { throw new Error('broken on purpose') }\n".to_owned();
        }
        fs::write(parent.join(&name).join(file), text.replace("case_echo", &format!("echo_{number}"))).unwrap();
    }
    format!("./{name}")
}

/// A pace means nothing if the load made healthy plugins fail.
fn check_verdicts(results: &Path, count: usize) {
    let text = fs::read_to_string(results).unwrap();
    assert_eq!(text.lines().count(), count);
    for (number, line) in (1usize..).zip(text.lines()) {
        let expected = if number.is_multiple_of(BROKEN_EVERY) { "failed" } else { "passed" };
        assert_eq!(serde_json::from_str::<Value>(line).unwrap()["verdict"], expected, "{line}");
    }
}

/// `None` once the process has ended.
fn read_process(pid: u32) -> Option<Reading> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let number = |name: &str| -> Option<f64> {
        status.lines().find_map(|line| line.strip_prefix(name))?.split_whitespace().next()?.parse().ok()
    };
    Some(Reading {
        resident_mib: number("VmRSS:")? / 1024.0,
        peak_mib: number("VmHWM:")? / 1024.0,
        threads: number("Threads:")?,
        descriptors: fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count() as f64,
        containers: listed("ps"),
    })
}

fn holdings() -> (usize, usize) {
    (listed("ps"), listed("images"))
}

fn listed(command: &str) -> usize {
    docker(&[command, "--all", "--quiet"]).lines().count()
}

struct Ticks {
    all: f64,
    /// Waiting for the disk included.
    idle: f64,
}

fn processor_ticks() -> Ticks {
    let stat = fs::read_to_string("/proc/stat").unwrap();
    let ticks: Vec<f64> = stat.split_whitespace().skip(1).take(8).map(|field| field.parse().unwrap()).collect();
    Ticks { all: ticks.iter().sum(), idle: ticks[3] + ticks[4] }
}
