//! What a second run costs: with nothing changed, after an edit, and under `--watch`.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::Value;

use crate::common::{median, peak_memory};
use crate::measure::{Sample, product};
use crate::{print_floor, print_row, scenario, seconds};

pub fn measure(rounds: usize, run_floor: &dyn Fn() -> f64) {
    let folder = tempfile::tempdir().unwrap();
    let source = folder.path().join("depwatch");
    assert!(Command::new("cp").arg("-R").arg(scenario("depwatch")).arg(&source).status().unwrap().success());
    let boot = |flags: &[&str]| product(&source, &[&["--case", "boot"], flags].concat(), &[], 0);
    boot(&[]);

    let (mut floors, [mut unchanged, mut edited, mut fresh]) = (Vec::new(), [(); 3].map(|()| Vec::new()));
    for _ in 0..rounds {
        floors.push(run_floor());
        unchanged.push(boot(&[]));
        edit(&source);
        edited.push(boot(&[]));
        fresh.push(boot(&["--no-cache"]));
    }
    let floor = print_floor(&floors);
    print_row("depwatch `--case boot`, nothing changed", &unchanged, floor);
    print_row("The same with `--no-cache`", &fresh, floor);
    print_row("The same after a one-line edit", &edited, Some((median(&seconds(&fresh)), "`--no-cache`")));
    print_row("`--watch` on depwatch, from saving to the first test's result", &watch(rounds, &source), floor);
}

/// One that changes the built code.
fn edit(source: &Path) {
    let mut file = fs::File::options().append(true).open(source.join("src/api.ts")).unwrap();
    writeln!(file, "export const edit{} = 1", fastrand::u64(..)).unwrap();
}

/// Each edit comes when the whole run before it has ended.
fn watch(rounds: usize, source: &Path) -> Vec<Sample> {
    let (output, input) = std::io::pipe().unwrap();
    let mut child = Command::new(env!("CARGO_BIN_EXE_dsh-test"))
        .args(["--watch", "--config", "test/behaviour.dsh-test.yaml"])
        .args(crate::measure::runner())
        .current_dir(source)
        .stdin(Stdio::null())
        .stdout(input.try_clone().unwrap())
        .stderr(input)
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(output).lines().map(Result::unwrap);
    let mut line_with = |part: &str| lines.find(|line| line.contains(part)).unwrap_or_else(|| panic!("no {part}"));
    let mut samples = Vec::new();
    for _ in 0..rounds {
        line_with("Watching");
        // Nobody types faster than the sandbox for the first preview starts.
        std::thread::sleep(std::time::Duration::from_secs(2));
        edit(source);
        let saved = Instant::now();
        line_with("Preview of");
        let result = line_with("");
        assert!(result.trim_start().starts_with("ok"), "{result}");
        let (seconds, peak_mib) = (saved.elapsed().as_secs_f64(), peak_memory(child.id()).unwrap_or_default());
        samples.push(Sample { seconds, peak_mib, report: Value::Null });
    }
    line_with("Watching");
    assert!(Command::new("kill").arg(child.id().to_string()).status().unwrap().success());
    assert!(child.wait().unwrap().success());
    samples
}
