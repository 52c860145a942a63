//! The first signal ends the run in good order; the second leaves at once.

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio_util::sync::CancellationToken;

use crate::support::diagnostic::Verdict;

/// Leaving at once is safe: a container ends by itself when its connection to this process closes.
pub fn watch(interrupted: CancellationToken) -> std::io::Result<()> {
    let mut signals = Signals::new()?;
    tokio::spawn(async move {
        #[cfg(unix)]
        signals.add_hang_up().await;
        signals.next().await;
        interrupted.cancel();
        signals.next().await;
        std::process::exit(Verdict::InfrastructureError.exit_code().into());
    });
    Ok(())
}

#[cfg(unix)]
struct Signals(Vec<Signal>);

#[cfg(unix)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        Ok(Self(vec![signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]))
    }

    /// A handler would undo `nohup`. Safe Rust cannot ask whether a signal is ignored, but a child inherits that.
    async fn add_hang_up(&mut self) {
        let child = tokio::process::Command::new("/bin/sh").args(["-c", "kill -HUP $$"]).status().await;
        if !child.is_ok_and(|status| status.success()) {
            self.0.extend(signal(SignalKind::hangup()));
        }
    }

    async fn next(&mut self) {
        futures_util::future::select_all(self.0.iter_mut().map(|signal| Box::pin(signal.recv()))).await;
    }
}

#[cfg(windows)]
struct Signals(tokio::signal::windows::CtrlC);

#[cfg(windows)]
impl Signals {
    fn new() -> std::io::Result<Self> {
        tokio::signal::windows::ctrl_c().map(Self)
    }

    async fn next(&mut self) {
        self.0.recv().await;
    }
}
