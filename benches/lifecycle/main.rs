//! Runs the floor and the product in turn, and prints medians and ratios. `docs/performance.md` has the method.
//!
//! `scripts/with-engine cargo bench --profile dist --bench lifecycle [-- warm|reruns|first|scale|rehearsal|tracing|tests ...]`.
//! `BENCH_ROUNDS` sets the number of rounds, and `BENCH_RUNNER` names a runner for all but the floor.
//! The part `survey` is long, so it runs only when named; `BENCH_PLUGINS` sets its size.

#![allow(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod behaviour;
#[path = "../common/mod.rs"]
mod common;
mod measure;
mod rehearsal;
mod reruns;
mod survey;

use std::fs;
use std::path::{Path, PathBuf};

use common::median;
use measure::{Sample, docker, floor, product};

const ECHO_PACKAGE: &str = "case-echo-tool";
const ON_COPIES: &str = "calls,history,prompt,routes,headless,homes,crash,patches,idle";
const FILE_BYTES: usize = 10_000;

fn main() {
    let parts: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let wants = |part: &str| parts.is_empty() || parts.iter().any(|wanted| wanted == part);
    let rounds = std::env::var("BENCH_ROUNDS").map_or(5, |text| text.parse().expect("BENCH_ROUNDS is a number"));
    let environment = product(&scenario("echo-tool"), &["--runner", "docker"], &[], 0).report["environment"].clone();
    let fact = |name: &str| environment[name].as_str().unwrap().to_owned();
    let run_floor = || floor(&fact("hostImageId"), &scenario("echo-tool"), ECHO_PACKAGE);

    if parts.iter().any(|part| part == "survey") {
        survey::measure(&scenario("echo-tool"));
        if parts.len() == 1 {
            return;
        }
    }
    println!("| Run | Median | Range | Ratio | Peak memory |\n|---|---|---|---|---|");
    if wants("warm") {
        warm(rounds, &run_floor);
    }
    if wants("reruns") {
        reruns::measure(rounds, &run_floor);
    }
    if wants("first") {
        let (floors, firsts): (Vec<_>, Vec<_>) =
            (0..rounds).map(|_| (run_floor(), first_run(&fact("baseImageId")))).unzip();
        print_row("First run on an empty cache", &firsts, print_floor(&floors));
    }
    if wants("scale") {
        scale(rounds);
    }
    if wants("rehearsal") {
        rehearsal::measure(rounds);
    }
    if wants("tracing") {
        behaviour::tracing(rounds);
    }
    if wants("tests") {
        behaviour::tests(rounds);
    }
}

fn warm(rounds: usize, run_floor: &dyn Fn() -> f64) {
    product(&scenario("echo-tool"), &[], &[], 0);
    let variants: [&[&str]; 4] = [&[], &["--skip", ON_COPIES], &["--case", "boot"], &["--suite", "full"]];
    let (mut floors, mut samples) = (Vec::new(), variants.map(|_| Vec::new()));
    for _ in 0..rounds {
        floors.push(run_floor());
        for (arguments, samples) in variants.iter().zip(&mut samples) {
            samples.push(product(&scenario("echo-tool"), arguments, &[], 0));
        }
    }
    let [default, skipping, boot, full] = samples;
    let floor = print_floor(&floors);
    print_row("Default", &default, floor);
    print_row(&format!("`--skip {ON_COPIES}`"), &skipping, floor);
    print_row("`--case boot`", &boot, floor);
    print_row("`--suite full`", &full, Some((median(&seconds(&default)), "default")));
    print_row("`log-flood`", &[product(&scenario("log-flood"), &[], &[], 1)], None);
}

/// A base image with a new id and an empty cache, so that the user's own hosts stay.
fn first_run(base_image: &str) -> Sample {
    let container = docker(&["create", "--network", "none", base_image, "true"]);
    let base = docker(&["commit", &container]);
    docker(&["rm", &container]);
    let cache = tempfile::tempdir().unwrap();
    let sample = product(
        &scenario("echo-tool"),
        &["--base-image", &base],
        &[("DSH_TEST_CACHE_DIR", cache.path().as_os_str())],
        0,
    );
    // A host's untagged parent goes with it.
    docker(&["rmi", sample.report["environment"]["hostImageId"].as_str().unwrap_or(&base)]);
    sample
}

fn scale(rounds: usize) {
    let measure = |files: usize| {
        let source = large_plugin(files);
        (0..rounds).map(|_| product(source.path(), &[], &[], 0)).collect::<Vec<_>>()
    };
    let (small, large) = (measure(2_000), measure(20_000));
    print_row("2,000 files, 20 MB", &small, None);
    print_row("20,000 files, 200 MB", &large, Some((median(&seconds(&small)), "the smaller")));
}

/// echo-tool with many data files, all of which are packed.
fn large_plugin(files: usize) -> tempfile::TempDir {
    let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(1));
    for entry in fs::read_dir(scenario("echo-tool")).unwrap().map(Result::unwrap) {
        let text = fs::read_to_string(entry.path()).unwrap().replace("\"files\": [", "\"files\": [\"data\",");
        fs::write(folder.path().join(entry.file_name()), text).unwrap();
    }
    let words: Vec<String> = (0..4096).map(|_| (0..9).map(|_| random.lowercase()).chain([' ']).collect()).collect();
    for index in 0..files {
        let directory = folder.path().join(format!("data/{}", index / 100));
        fs::create_dir_all(&directory).unwrap();
        let text: String = (0..FILE_BYTES / 10).map(|_| words[random.usize(..words.len())].as_str()).collect();
        fs::write(directory.join(format!("{index}.txt")), text).unwrap();
    }
    folder
}

fn scenario(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("scenarios").join(name)
}

/// Returns what a row is held against.
fn print_floor(floors: &[f64]) -> Option<(f64, &'static str)> {
    println!("| Floor | {:.2} s | {} | | |", median(floors), range(floors));
    Some((median(floors), "floor"))
}

fn print_row(name: &str, samples: &[Sample], against: Option<(f64, &str)>) {
    let times = seconds(samples);
    let ratio = against.map(|(base, what)| format!("{:.2} x {what}", median(&times) / base)).unwrap_or_default();
    let peak = samples.iter().map(|sample| sample.peak_mib).fold(0.0, f64::max);
    println!("| {name} | {:.2} s | {} | {ratio} | {peak:.0} MiB |", median(&times), range(&times));
}

fn seconds(samples: &[Sample]) -> Vec<f64> {
    samples.iter().map(|sample| sample.seconds).collect()
}

fn range(values: &[f64]) -> String {
    format!(
        "{:.2} to {:.2} s",
        values.iter().copied().fold(f64::MAX, f64::min),
        values.iter().copied().fold(0.0, f64::max)
    )
}
