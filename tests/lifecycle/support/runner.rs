//! Starts dsh-test.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::time::Duration;

use tempfile::TempDir;

use super::{BINARY, Registry, Run, StandIn, invariants, scenario};

/// Only keeps a hung run from hanging the suite.
const LONGEST_SILENCE: Duration = Duration::from_secs(900);

/// One invocation, in an empty working directory of its own.
pub struct DshTest {
    command: Command,
    scratch: TempDir,
    output: PathBuf,
    names_output: bool,
}

impl DshTest {
    pub fn new() -> Self {
        Self::program(BINARY)
    }

    /// For a copy of the binary, or a wrapper that execs it with the arguments that follow.
    pub fn program(program: impl AsRef<OsStr>) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let cwd = scratch.path().join("cwd");
        std::fs::create_dir(&cwd).unwrap();
        let mut command = Command::new(program);
        command.current_dir(cwd).stdin(Stdio::null());
        Self { command, output: scratch.path().join("out"), scratch, names_output: true }
    }

    /// Runs a plugin of `scenarios/` by its scenario file.
    pub fn scenario(name: &str) -> Self {
        Self::new().arg("--config").arg(scenario(name).join("dsh-testkit.yaml"))
    }

    pub fn arg(mut self, arg: impl AsRef<OsStr>) -> Self {
        self.command.arg(arg);
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        self.command.args(args);
        self
    }

    pub fn env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.command.env(name, value);
        self
    }

    pub fn cwd(mut self, folder: impl AsRef<Path>) -> Self {
        self.command.current_dir(folder);
        self
    }

    /// All of its standard input.
    pub fn input(mut self, bytes: impl AsRef<[u8]>) -> Self {
        let file = self.scratch().join("input");
        std::fs::write(&file, bytes).unwrap();
        self.command.stdin(std::fs::File::open(file).unwrap());
        self
    }

    /// For what this builder has no method for.
    pub fn configure(mut self, change: impl FnOnce(&mut Command)) -> Self {
        change(&mut self.command);
        self
    }

    /// Stops after a stage.
    pub fn case(self, stage: &str) -> Self {
        self.args(["--case", stage])
    }

    /// Skips the checks that cost the most.
    pub fn cheap(self) -> Self {
        self.args(["--skip", "linger,restart,toggle,turn"]).no_copies()
    }

    /// Skips the checks that work on a copy of the home.
    pub fn no_copies(self) -> Self {
        self.args(["--skip", "calls,history,prompt,routes,headless,homes,crash,patches,idle"])
    }

    /// An empty cache. Host images are still shared, but the control boots again.
    pub fn own_cache(self) -> Self {
        let cache = self.scratch().join("cache");
        self.env("DSH_TEST_CACHE_DIR", cache)
    }

    /// A CommonJS script to load before the host.
    pub fn preload(self, script: &str) -> Self {
        let file = self.scratch().join("preload.cjs");
        std::fs::write(&file, script).unwrap();
        self.env("DSH_TEST_HOST_PRELOAD", file)
    }

    pub fn on(self, stand_in: StandIn) -> Self {
        self.preload(&stand_in.script())
    }

    /// Sends the registry's scope to it, and leaves the rest of the user's npm configuration in force.
    pub fn registry(self, registry: &Registry) -> Self {
        self.env("npm_config_userconfig", registry.npmrc())
    }

    pub fn output(mut self, folder: impl Into<PathBuf>) -> Self {
        self.output = folder.into();
        self
    }

    /// Passes no `--output`, so the reports go under the working directory.
    pub fn default_output(mut self) -> Self {
        self.names_output = false;
        self
    }

    /// A folder that lasts as long as the result, and holds the working directory and the output.
    pub fn scratch(&self) -> &Path {
        self.scratch.path()
    }

    pub fn run(self) -> Run {
        self.spawn().finish()
    }

    /// Starts an MCP server on a free port. Also returns its URL.
    #[track_caller]
    pub fn listen(self) -> (Running, String) {
        let mut running = self.args(["--listen", "127.0.0.1:0"]).spawn();
        let url = running.await_complaint("listening on ").rsplit(' ').next().unwrap().to_owned();
        (running, url)
    }

    pub fn spawn(mut self) -> Running {
        if self.names_output {
            self.command.arg("--output").arg(&self.output);
        }
        let mut child = self.command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let (stdout, stderr) = (Lines::of(child.stdout.take().unwrap()), Lines::of(child.stderr.take().unwrap()));
        Running { child: KillOnDrop(child), stdout, stderr, started: self }
    }
}

struct KillOnDrop(Child);

impl Drop for KillOnDrop {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Running {
    child: KillOnDrop,
    stdout: Lines,
    stderr: Lines,
    started: DshTest,
}

impl Running {
    pub fn pid(&self) -> u32 {
        self.child.0.id()
    }

    pub fn output(&self) -> &Path {
        &self.started.output
    }

    /// Waits for the next line of standard output that contains `part`.
    #[track_caller]
    pub fn await_line(&mut self, part: &str) -> String {
        self.stdout.until(part)
    }

    /// The same for standard error.
    #[track_caller]
    pub fn await_complaint(&mut self, part: &str) -> String {
        self.stderr.until(part)
    }

    pub fn signal(&self, name: &str) {
        super::signal(self.pid(), name);
    }

    /// Ends a server in good order.
    pub fn stop(self) -> Run {
        self.signal("TERM");
        self.finish()
    }

    /// Waits for the end, and checks what must hold for every run that leaves a report.
    pub fn finish(self) -> Run {
        let run = self.finish_unchecked();
        if run.has_report() {
            invariants::check(&run);
        }
        run
    }

    /// For a test that damages the output or the engine on purpose.
    pub fn finish_unchecked(mut self) -> Run {
        let (pid, stdout, stderr) = (self.pid(), self.stdout.all(), self.stderr.all());
        let status = self.child.0.wait().unwrap();
        let DshTest { command, scratch, mut output, names_output } = self.started;
        if !names_output {
            let runs = command.get_current_dir().unwrap().join(".dsh-testkit/runs");
            // The exit code is the last run's, and a run's name starts with its time.
            output = runs.read_dir().into_iter().flatten().map(|run| run.unwrap().path()).max().unwrap_or(runs);
        }
        Run { code: status.code(), stdout, stderr, pid, output, scratch }
    }
}

/// A stream of the process, and all that has been taken from it.
struct Lines {
    arriving: Receiver<String>,
    seen: String,
}

impl Lines {
    fn of(stream: impl Read + Send + 'static) -> Self {
        let (sender, arriving) = channel();
        std::thread::spawn(move || {
            let mut lines = BufReader::new(stream).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| sender.send(String::from_utf8_lossy(&line).into_owned()))
        });
        Self { arriving, seen: String::new() }
    }

    fn next(&mut self) -> Option<String> {
        match self.arriving.recv_timeout(LONGEST_SILENCE) {
            Ok(line) => {
                self.seen.extend([&line, "\n"]);
                Some(line)
            }
            Err(RecvTimeoutError::Disconnected) => None,
            Err(RecvTimeoutError::Timeout) => panic!("the run hangs after:\n{}", self.seen),
        }
    }

    #[track_caller]
    fn until(&mut self, part: &str) -> String {
        let found = std::iter::from_fn(|| self.next()).find(|line| line.contains(part));
        found.unwrap_or_else(|| panic!("the run ended without printing {part:?}:\n{}", self.seen))
    }

    fn all(mut self) -> String {
        while self.next().is_some() {}
        self.seen
    }
}
