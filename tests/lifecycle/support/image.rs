//! A script of the tests in a run's host image, which has Node, the host and perhaps Chromium.

use std::process::{Command, Stdio};

use serde_json::Value;

use super::{Run, repository};

/// Returns the JSON that `script` prints. The container has no network, and only these parts of the repository and files.
pub fn run_in_host_image(run: &Run, script: &str, sources: &[&str], files: &[(&str, Vec<u8>)]) -> Value {
    let mut container = Command::new("docker")
        .args(["run", "--rm", "--interactive", "--init", "--network", "none", "--user", "0", "--workdir", "/view"])
        .args(["--entrypoint", "sh", run.report()["environment"]["hostImageId"].as_str().unwrap()])
        .args(["-c", &format!("tar -x && timeout 600 node {script}")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut archive = tar::Builder::new(container.stdin.take().unwrap());
    for (name, path) in sources.iter().map(|name| (name, repository().join(name))) {
        if path.is_dir() { archive.append_dir_all(name, path) } else { archive.append_path_with_name(path, name) }
            .unwrap();
    }
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o755);
        archive.append_data(&mut header, name, bytes.as_slice()).unwrap();
    }
    drop(archive.into_inner().unwrap());
    let output = container.wait_with_output().unwrap();
    assert!(output.status.success(), "{script} failed");
    serde_json::from_slice(&output.stdout).unwrap()
}
