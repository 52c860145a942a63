//! A child process that takes and gives lines of JSON.

use std::io::{BufRead, BufReader, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Once;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use serde_json::Value;

use super::{repository, stdout_of};

/// Only keeps a hung child from hanging the suite.
const LONGEST_SILENCE: Duration = Duration::from_secs(900);

pub struct Peer {
    child: Child,
    lines: Receiver<String>,
}

/// A file in `tests/agents/`.
pub fn script(name: &str) -> PathBuf {
    repository().join("tests/agents").join(name)
}

/// With the Node of `DSH_TEST_NODE_BIN` first on `PATH`.
pub fn with_node(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let folders = ["DSH_TEST_NODE_BIN", "PATH"].into_iter().filter_map(|name| std::env::var(name).ok());
    let mut command = Command::new(program);
    command.env("PATH", folders.collect::<Vec<_>>().join(":"));
    command
}

/// The path of that Node.
pub fn node() -> String {
    stdout_of(with_node("node").args(["-p", "process.execPath"]))
}

/// Runs a file in `tests/agents/`, once the packages that are pinned there have been installed.
pub fn agent(name: &str) -> Command {
    static INSTALL: Once = Once::new();
    INSTALL.call_once(|| {
        let (lockfile, installed) = (script("package-lock.json"), script("node_modules/.installed-lock.json"));
        if std::fs::read(&installed).ok() != std::fs::read(&lockfile).ok() {
            let flags = ["ci", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
            stdout_of(with_node("npm").args(flags).current_dir(script("")));
            std::fs::copy(lockfile, installed).unwrap();
        }
    });
    let mut command = with_node("node");
    command.arg(script(name));
    command
}

impl Peer {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdout, (sender, lines)) = (BufReader::new(child.stdout.take().unwrap()), channel());
        std::thread::spawn(move || stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line)));
        Self { child, lines }
    }

    pub fn send(&mut self, message: Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    #[track_caller]
    pub fn line(&mut self) -> String {
        self.lines.recv_timeout(LONGEST_SILENCE).expect("the child has ended, or hangs")
    }

    #[track_caller]
    pub fn receive(&mut self) -> Value {
        let line = self.line();
        serde_json::from_str(&line).expect(&line)
    }

    /// Closes its input, and waits for it to end.
    pub fn finish(&mut self) {
        self.child.wait().unwrap();
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
