//! This process: its variables, its runtime, its signals and its standard streams.

mod printing;
mod signals;

use std::collections::BTreeMap;

pub use printing::{Style, note, print, print_json, say, show_error, show_traces, warn};
use tokio::runtime::{Builder, Runtime};
use tokio_util::sync::CancellationToken;

use crate::support::diagnostic::Diagnostic;

pub type Env = BTreeMap<String, String>;

/// This process's variables, less any that are not Unicode.
pub fn environment() -> Env {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// For work that a signal may simply kill.
pub fn block_on<T>(work: impl Future<Output = Result<T, Diagnostic>>) -> Result<T, Diagnostic> {
    finish(Builder::new_multi_thread().worker_threads(2).enable_all().build(), work)
}

/// For work that must end in good order. The first signal cancels the token.
pub fn block_on_interruptible<T>(
    work: impl AsyncFnOnce(&CancellationToken) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    block_on(with_signals(work))
}

/// The same on this thread alone, which starts sooner.
pub fn block_on_one_thread<T>(
    work: impl AsyncFnOnce(&CancellationToken) -> Result<T, Diagnostic>,
) -> Result<T, Diagnostic> {
    finish(Builder::new_current_thread().enable_all().build(), with_signals(work))
}

async fn with_signals<T>(work: impl AsyncFnOnce(&CancellationToken) -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
    let interrupted = CancellationToken::new();
    signals::watch(interrupted.clone()).map_err(cannot_start)?;
    work(&interrupted).await
}

fn finish<T>(
    runtime: std::io::Result<Runtime>,
    work: impl Future<Output = Result<T, Diagnostic>>,
) -> Result<T, Diagnostic> {
    let runtime = runtime.map_err(cannot_start)?;
    let outcome = runtime.block_on(Box::pin(work));
    // Blocking work that cannot be cancelled, such as a Git fetch or a read of standard input, is not waited for.
    runtime.shutdown_background();
    outcome
}

fn cannot_start(error: std::io::Error) -> Diagnostic {
    Diagnostic::machine(format!("cannot start: {error}")).with_fix("raise the limit on open files")
}
