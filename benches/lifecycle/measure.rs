//! Times one run of the product or of the floor.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use crate::common::peak_memory;

pub const HOST: &str = "0.1.0-rc.8";
const MEMORY_POLL: Duration = Duration::from_millis(10);

/// The confinement of the product's own containers.
const HARDENING: &str = "--network none --read-only --cap-drop ALL --security-opt no-new-privileges --init \
    --user 10001:10001 --pids-limit 1024 --memory 4g --tmpfs /work:exec,uid=10001 --tmpfs /tmp:exec,uid=10001";

pub struct Sample {
    pub seconds: f64,
    /// Zero where there is no `/proc`.
    pub peak_mib: f64,
    pub report: Value,
}

pub fn runner() -> [String; 2] {
    ["--runner".to_owned(), std::env::var("BENCH_RUNNER").unwrap_or_else(|_| "docker".to_owned())]
}

pub fn product(source: &Path, arguments: &[&str], env: &[(&str, &OsStr)], expected_exit: i32) -> Sample {
    time(&[&[source.to_str().unwrap(), "--dsh", HOST], arguments].concat(), env, expected_exit)
}

pub fn time(arguments: &[&str], env: &[(&str, &OsStr)], expected_exit: i32) -> Sample {
    let scratch = tempfile::tempdir().unwrap();
    let output = scratch.path().join("out");
    let mut command = Command::new(env!("CARGO_BIN_EXE_dsh-test"));
    // The last `--runner` wins.
    command.args(arguments.first()).arg("--output").arg(&output).args(runner()).args(arguments.iter().skip(1));
    command.envs(env.iter().copied());
    let started = Instant::now();
    let mut child = command.current_dir(scratch.path()).stdout(Stdio::null()).spawn().unwrap();
    let mut peak_mib = 0.0;
    let status = loop {
        peak_mib = peak_memory(child.id()).unwrap_or(peak_mib);
        match child.try_wait().unwrap() {
            Some(status) => break status,
            None => std::thread::sleep(MEMORY_POLL),
        }
    };
    let seconds = started.elapsed().as_secs_f64();
    assert_eq!(
        status.code(),
        Some(expected_exit),
        "{}",
        fs::read_to_string(output.join("report.md")).unwrap_or_default()
    );
    Sample {
        seconds,
        peak_mib,
        report: serde_json::from_slice(&fs::read(output.join("report.json")).unwrap()).unwrap(),
    }
}

pub fn floor(image: &str, source: &Path, package: &str) -> f64 {
    let started = Instant::now();
    let mut child = Command::new("docker")
        .args(["run", "--rm", "-i"])
        .args(HARDENING.split_whitespace())
        .args([image, "bash", "-c", include_str!("floor.sh"), "floor", package])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut archive = tar::Builder::new(child.stdin.take().unwrap());
    archive.append_dir_all(".", source).unwrap();
    drop(archive.into_inner().unwrap());
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    started.elapsed().as_secs_f64()
}

pub fn docker(arguments: &[&str]) -> String {
    let output = Command::new("docker").args(arguments).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}
