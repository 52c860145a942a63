//! A shell in a container, for a person.

use std::pin::Pin;

use bollard::Docker;
use bollard::container::LogOutput;
use bollard::exec::{ResizeExecOptions, StartExecResults};
use bollard::models::ExecConfig;
use bytes::Bytes;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, future};
use tokio::io::AsyncWrite;

use super::engine::ask;
use crate::sandbox::Command;
use crate::sandbox::backend::confinement::SANDBOX_UID;
use crate::support::diagnostic::{Code, Diagnostic};

/// A shell that has not started yet.
pub struct Shell {
    pub(super) docker: Docker,
    pub(super) container: String,
    pub(super) command: Command,
}

pub struct OpenShell {
    pub input: Pin<Box<dyn AsyncWrite + Send>>,
    /// Ends when the shell does.
    pub output: BoxStream<'static, Bytes>,
    pub window: Window,
}

pub struct Window {
    docker: Docker,
    exec: String,
}

impl Shell {
    /// `terminal` is the value of `TERM`. With none, the shell reads commands as from a pipe.
    pub async fn open(self, terminal: Option<String>) -> Result<OpenShell, Diagnostic> {
        let Command { argv, cwd, mut env, .. } = self.command;
        let has_terminal = terminal.is_some();
        env.extend(terminal.map(|kind| ("TERM".to_owned(), kind)));
        let exec = ExecConfig {
            cmd: Some(argv),
            working_dir: Some(cwd),
            env: Some(env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            user: Some(format!("{SANDBOX_UID}:{SANDBOX_UID}")),
            tty: Some(has_terminal),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            attach_stderr: Some(true),
            ..Default::default()
        };
        let exec = ask("prepare a shell", self.docker.create_exec(&self.container, exec)).await?.id;
        let options = bollard::exec::StartExecOptions { tty: has_terminal, ..Default::default() };
        let StartExecResults::Attached { output, input } =
            ask("start a shell", self.docker.start_exec(&exec, Some(options))).await?
        else {
            return Err(Code::EngineFailed.because("the Docker engine did not attach to the shell"));
        };
        let output = output.scan((), |(), chunk| future::ready(chunk.ok().map(LogOutput::into_bytes))).boxed();
        Ok(OpenShell { input, output, window: Window { docker: self.docker, exec } })
    }
}

impl Window {
    /// Returns whether the engine took the size. It does not while the shell is still starting.
    pub async fn resize(&self, (width, height): (u16, u16)) -> bool {
        ask("resize the shell", self.docker.resize_exec(&self.exec, ResizeExecOptions { height, width })).await.is_ok()
    }
}
