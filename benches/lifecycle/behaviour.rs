//! What tracing adds to a run, and what a scenario's test adds.

use std::fs;

use crate::common::median;
use crate::measure::{Sample, product};
use crate::{ON_COPIES, print_row, scenario, seconds};

/// Both runs have a preload, so that it is no difference between them.
pub fn tracing(rounds: usize) {
    let folder = tempfile::tempdir().unwrap();
    let run = |script: &str| {
        let preload = folder.path().join("preload.cjs");
        fs::write(&preload, script).unwrap();
        product(&scenario("depwatch"), &[], &[("DSH_TEST_HOST_PRELOAD", preload.as_os_str())], 0)
    };
    let round = |_| (run("delete process.env.DSH_TEST_TRACE"), run("// The tracer stays on."));
    // The first round measures the controls.
    round(0);
    let (plain, traced): (Vec<_>, Vec<_>) = (0..rounds).map(round).unzip();
    print_row("depwatch, with the tracer off", &plain, None);
    print_row("depwatch", &traced, Some((median(&seconds(&plain)), "with it off")));
}

/// The seconds of the stages that tests lengthen. The others would only add their noise.
fn test_stages(sample: &Sample) -> f64 {
    let stages = sample.report["stages"].as_array().unwrap().iter();
    let lengthened = stages.filter(|stage| stage["id"] == "assemble" || stage["id"] == "exercise");
    lengthened.map(|stage| stage["durationMs"].as_f64().unwrap() / 1000.0).sum()
}

pub fn tests(rounds: usize) {
    const COUNTS: [usize; 3] = [0, 1, 8];
    let folder = tempfile::tempdir().unwrap();
    let run = |count: usize| {
        let step = serde_json::json!({ "tool": "depwatch_list", "expect": { "equals": "Nothing is watched." } });
        let tests: Vec<_> = (0..count).map(|n| serde_json::json!({ "name": n.to_string(), "steps": [step] })).collect();
        let (config, base) = (folder.path().join("tests.json"), scenario("depwatch").join("dsh-testkit.yaml"));
        fs::write(&config, serde_json::json!({ "extends": base, "tests": tests }).to_string()).unwrap();
        product(&scenario("depwatch"), &["--config", config.to_str().unwrap(), "--skip", ON_COPIES], &[], 0)
    };
    let mut samples = COUNTS.map(|_| Vec::new());
    for _ in 0..rounds {
        COUNTS.iter().zip(&mut samples).for_each(|(count, samples)| samples.push(run(*count)));
    }
    let boot = |sample: &Sample| sample.report["environment"]["costs"]["bootMs"].as_f64().unwrap() / 1000.0;
    let boot = median(&samples.iter().flatten().map(boot).collect::<Vec<_>>());
    println!("| One boot of depwatch | {boot:.2} s | | | |");
    for (count, with) in COUNTS.iter().zip(&samples).skip(1) {
        let added =
            with.iter().zip(&samples[0]).map(|(with, none)| (test_stages(with) - test_stages(none)) / *count as f64);
        let added = median(&added.collect::<Vec<_>>());
        println!("| Added by each test, of {count} | {added:.2} s | | {:.2} x boot | |", added / boot);
    }
}
