//! Joins this process's terminal to a shell in the sandbox.

use std::io::{IsTerminal, Read, Write};
use std::time::Duration;

use crossterm::terminal;
use futures_util::StreamExt;
use futures_util::future::LocalBoxFuture;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc;

use crate::sandbox::{OpenShell, Shell, Window};
use crate::support::diagnostic::Diagnostic;

const SIZE_POLL: Duration = Duration::from_millis(200);

/// The shell writes to standard error, so that `--json` keeps standard output to itself.
pub fn visit(shell: Shell) -> LocalBoxFuture<'static, Result<(), Diagnostic>> {
    Box::pin(async move {
        let is_terminal = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
        let kind = is_terminal.then(|| std::env::var("TERM").unwrap_or_else(|_| "xterm".to_owned()));
        let OpenShell { input, mut output, window } = shell.open(kind).await?;
        let _raw = is_terminal.then(RawMode::enter);
        let show = async {
            while let Some(bytes) = output.next().await {
                let _ = std::io::stderr().write_all(&bytes);
            }
        };
        let feed = async {
            tokio::join!(send_keys(input), async {
                if is_terminal {
                    follow_size(&window).await;
                }
            });
            std::future::pending().await
        };
        tokio::select! {
            () = show => Ok(()),
            never = feed => never,
        }
    })
}

/// A read of standard input cannot be cancelled, so a thread does it, and is left behind.
async fn send_keys(mut shell: impl AsyncWrite + Unpin) {
    let (sender, mut keys) = mpsc::channel(1);
    let _ = std::thread::Builder::new().spawn(move || {
        let mut buffer = [0; 4096];
        while let Ok(count @ 1..) = std::io::stdin().read(&mut buffer) {
            if sender.blocking_send(buffer[..count].to_vec()).is_err() {
                break;
            }
        }
    });
    while let Some(bytes) = keys.recv().await {
        if shell.write_all(&bytes).await.and(shell.flush().await).is_err() {
            return;
        }
    }
    let _ = shell.shutdown().await;
}

async fn follow_size(window: &Window) {
    let mut known = None;
    while let Ok(size) = terminal::size() {
        if known != Some(size) && window.resize(size).await {
            known = Some(size);
        }
        tokio::time::sleep(SIZE_POLL).await;
    }
}

/// Keys, Ctrl-C among them, go to the shell until this is dropped.
struct RawMode;

impl RawMode {
    fn enter() -> Self {
        let _ = terminal::enable_raw_mode();
        Self
    }
}

impl Drop for RawMode {
    fn drop(&mut self) {
        let _ = terminal::disable_raw_mode();
    }
}
