//! A server's process and all that it starts. A wrapper such as `npx` passes no signal on, so each is ended by itself.

use std::collections::HashMap;
use std::fmt;
use std::io;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use sysinfo::{Pid, Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, Signal, System};
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::time::{Instant, sleep, timeout};

use crate::mcp::cassette::Redaction;
use crate::support::diagnostic::Diagnostic;

/// How long a server has to end, after each of the ways of asking it to.
const ENDING: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(25);

/// To drop it kills whatever is left.
pub struct ServerProcess {
    child: Child,
    pid: Option<Pid>,
    /// Each process that has been seen to come from it, with its start time, since ids are used again.
    family: HashMap<Pid, u64>,
    _watchdog: Option<Child>,
}

impl ServerProcess {
    /// Its standard error is this process's.
    pub fn spawn(words: &[String]) -> Result<(Self, ChildStdin, ChildStdout), Diagnostic> {
        const FIX: &str = "name the server's program and then its arguments; no shell reads them";
        let (program, arguments) = words.split_first().ok_or_else(|| Diagnostic::input("no server was named", FIX))?;
        let start = |program: &str| start_apart(Command::new(program).args(arguments).stdout(Stdio::piped()));
        // On Windows, npx and its like are batch files.
        let started =
            start(program).or_else(|error| if cfg!(windows) { start(&format!("{program}.cmd")) } else { Err(error) });
        let failed = |cause: &dyn fmt::Display| {
            Diagnostic::input(format!("cannot start {}: {cause}", Redaction::default().argument(program)), FIX)
        };
        let mut child = started.map_err(|error| failed(&error))?;
        let (input, output) = child.stdin.take().zip(child.stdout.take()).ok_or_else(|| failed(&"it has no pipes"))?;
        let pid = child.id().map(Pid::from_u32);
        Ok((Self { child, pid, family: HashMap::new(), _watchdog: pid.and_then(watchdog) }, input, output))
    }

    /// For the process that was started, whatever has become of the others.
    pub async fn wait(&mut self) -> Option<ExitStatus> {
        self.child.wait().await.ok()
    }

    /// Closes its input, which is the protocol's way of asking it to end.
    pub fn close(&mut self, input: ChildStdin) {
        // Once it has ended, a child in a group of its own could no longer be traced to it.
        self.each_alive(|_| {});
        drop(input);
    }

    /// For a server whose input is closed.
    pub async fn let_end(&mut self) {
        let _ = timeout(ENDING, self.child.wait()).await;
        self.terminate().await;
    }

    /// Sends SIGTERM, and then SIGKILL if that does not do.
    pub async fn terminate(&mut self) {
        for signal in [Signal::Term, Signal::Kill] {
            let deadline = Instant::now() + ENDING;
            // Windows has only the second.
            let mut alive = self.each_alive(|process| _ = process.kill_with(signal).unwrap_or_else(|| process.kill()));
            while alive > 0 && Instant::now() < deadline {
                sleep(POLL).await;
                alive = self.each_alive(|_| {});
            }
            if alive == 0 {
                break;
            }
        }
        let _ = self.child.kill().await;
        self.pid = None;
    }

    /// Returns how many there are.
    fn each_alive(&mut self, act: impl Fn(&Process)) -> usize {
        let (Some(leader), Ok(mut system)) = (self.pid, System::new()) else { return 0 };
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, ProcessRefreshKind::nothing().without_tasks());
        let (all, own) = (system.processes(), self.child.id().map(Pid::from_u32));
        let is_known = |it: &Process| {
            Some(it.pid()) == own || self.family.get(&it.pid()) == Some(&it.start_time()) || is_in_group(it, leader)
        };
        let ancestry = |process| std::iter::successors(Some(process), |it: &&Process| all.get(&it.parent()?));
        let is_alive = |it: &&Process| it.status() != ProcessStatus::Zombie;
        let alive: Vec<_> =
            all.values().filter(is_alive).filter(|it| ancestry(*it).take(all.len()).any(is_known)).collect();
        self.family = alive.iter().map(|it| (it.pid(), it.start_time())).collect();
        alive.into_iter().map(act).count()
    }
}

impl Drop for ServerProcess {
    fn drop(&mut self) {
        self.each_alive(|process| _ = process.kill());
    }
}

/// In a process group of its own, which its children join.
fn start_apart(command: &mut Command) -> io::Result<Child> {
    #[cfg(unix)]
    command.process_group(0);
    command.stdin(Stdio::piped()).kill_on_drop(true).spawn()
}

/// Ends the group when its own input closes, as it does if this process is killed.
fn watchdog(group: Pid) -> Option<Child> {
    const SCRIPT: &str = r#"read -r _; kill -s TERM -- "-$0" && sleep 2 && kill -s KILL -- "-$0""#;
    let mut command = Command::new("/bin/sh");
    command.args(["-c", SCRIPT, &group.to_string()]).stdout(Stdio::null()).stderr(Stdio::null());
    cfg!(unix).then(|| start_apart(&mut command).ok())?
}

#[cfg(unix)]
fn is_in_group(process: &Process, leader: Pid) -> bool {
    let [pid, leader] = [process.pid(), leader].map(|pid| nix::unistd::Pid::from_raw(pid.as_u32().cast_signed()));
    nix::unistd::getpgid(Some(pid)) == Ok(leader)
}

#[cfg(not(unix))]
fn is_in_group(_: &Process, _: Pid) -> bool {
    false
}
