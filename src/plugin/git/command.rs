//! Runs git so that it can neither prompt, nor hang, nor run anything that a repository names.

use std::ffi::OsString;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, thread};

use super::anonymous;
use crate::plugin::errors::{no_temporary_file, unavailable_source};
use crate::support::diagnostic::Diagnostic;

const MAX_OUTPUT_BYTES: u64 = 256 << 20;
const SETTINGS: [&str; 12] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.askPass=",
    "core.sparseCheckout=false",
    "core.protectHFS=true",
    "core.protectNTFS=true",
    "credential.interactive=false",
    "submodule.recurse=false",
    "maintenance.auto=false",
    "gc.auto=0",
    "http.lowSpeedLimit=1",
    "http.lowSpeedTime=60",
];
/// Set when we run inside a Git hook; they would point git at the user's repository.
const REPOSITORY_VARIABLES: [&str; 8] = [
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
];

/// Unless it is made anonymous, the user's own configuration stays in force, for its proxies, mirrors and credential helpers.
pub struct Git<'a> {
    repository: &'a Path,
    time_limit: Duration,
    deadline: Instant,
    chooses_ssh: bool,
    /// All that an anonymous git inherits.
    bare_environment: Option<Vec<(OsString, OsString)>>,
}

/// Standard output, or git's complaint.
pub type Outcome = Result<File, String>;

impl<'a> Git<'a> {
    /// Makes a bare repository in an existing directory. The time limit covers all later commands together.
    pub fn init(repository: &'a Path, time_limit: Duration) -> Result<Self, Diagnostic> {
        let deadline = Instant::now() + time_limit;
        let mut git = Self { repository, time_limit, deadline, chooses_ssh: false, bare_environment: None };
        git.run(&["init", "--quiet", "--bare", "--template="])?;
        git.chooses_ssh = ["GIT_SSH", "GIT_SSH_COMMAND"].iter().all(|name| env::var_os(name).is_none())
            && git.attempt(&["config", "core.sshCommand"])?.is_err();
        Ok(git)
    }

    pub fn without_credentials(self) -> Result<Self, Diagnostic> {
        let mut settings = String::new();
        // Git fails if none is set.
        if let Ok(mut found) = self.attempt(&["config", "--null", "--get-regexp", anonymous::KEPT_SETTINGS])? {
            let _ = found.read_to_string(&mut settings);
        }
        Ok(Self { bare_environment: Some(anonymous::environment(env::vars_os(), &settings, self.repository)), ..self })
    }

    pub fn is_anonymous(&self) -> bool {
        self.bare_environment.is_some()
    }

    /// For commands that only a broken machine makes fail.
    pub fn run(&self, arguments: &[&str]) -> Result<File, Diagnostic> {
        self.attempt(arguments)?.map_err(|complaint| {
            unavailable_source(format!("git failed: {complaint}"), "check that git works and that the disk has room")
        })
    }

    pub fn attempt(&self, arguments: &[&str]) -> Result<Outcome, Diagnostic> {
        // Files rather than pipes: a helper that outlives git would hold a pipe open.
        let capture = || tempfile::tempfile().and_then(|file| Ok((file.try_clone()?, file))).map_err(no_temporary_file);
        let ((mut stdout, stdout_end), (mut stderr, stderr_end)) = (capture()?, capture()?);
        let unusable = |error| unavailable_source(format!("cannot run git: {error}"), "install git and put it on PATH");
        let mut child =
            self.command().args(arguments).stdout(stdout_end).stderr(stderr_end).spawn().map_err(unusable)?;
        let status = loop {
            if let Some(status) = child.try_wait().map_err(unusable)? {
                break status;
            }
            let is_flooding =
                [&stdout, &stderr].iter().any(|file| file.metadata().is_ok_and(|it| it.len() > MAX_OUTPUT_BYTES));
            if is_flooding || Instant::now() >= self.deadline {
                let _ = child.kill().and_then(|()| child.wait());
                let bound = if is_flooding { "256 MiB of output".to_owned() } else { format!("{:?}", self.time_limit) };
                return Err(unavailable_source(
                    format!("git did not finish within {bound}"),
                    "check the network, or clone the repository yourself and test the directory",
                ));
            }
            thread::sleep(Duration::from_millis(5));
        };
        stdout.rewind().and(stderr.rewind()).map_err(no_temporary_file)?;
        Ok(if status.success() { Ok(stdout) } else { Err(text_of(stderr)) })
    }

    fn command(&self) -> Command {
        let mut command = Command::new("git");
        if let Some(variables) = &self.bare_environment {
            command.env_clear().envs(variables.iter().cloned());
        }
        command.args(SETTINGS.iter().flat_map(|setting| ["-c", setting]));
        command.current_dir(self.repository).stdin(Stdio::null()).env("GIT_DIR", self.repository).envs([
            ("GIT_ALLOW_PROTOCOL", if self.is_anonymous() { "file:git:http:https" } else { "file:git:http:https:ssh" }),
            ("GIT_TERMINAL_PROMPT", "0"),
            ("GIT_ASKPASS", ""),
            ("SSH_ASKPASS_REQUIRE", "never"),
            ("GCM_INTERACTIVE", "never"),
            ("GIT_DEFAULT_HASH", "sha1"),
            ("GIT_DEFAULT_REF_FORMAT", "files"),
            ("LC_ALL", "C"),
        ]);
        for name in REPOSITORY_VARIABLES {
            command.env_remove(name);
        }
        if self.chooses_ssh {
            command.env("GIT_SSH_COMMAND", "ssh -o BatchMode=yes -o ConnectTimeout=30");
        }
        command
    }
}

/// The start of some output as one line, without the logins that an `insteadOf` rule may have put in URLs.
pub fn text_of(output: File) -> String {
    let mut bytes = Vec::new();
    let _ = output.take(4096).read_to_end(&mut bytes);
    let text = String::from_utf8_lossy(&bytes);
    let words = text.split_whitespace().map(|word| match (word.split_once("://"), word.rsplit_once('@')) {
        (Some((scheme, _)), Some((_, host))) => format!("{scheme}://{host}"),
        _ => word.to_owned(),
    });
    crate::plugin::paths::one_line(&words.collect::<Vec<_>>().join(" "))
}
