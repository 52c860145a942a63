//! This process: its variables, its runtime, its signals and its standard streams.

mod printing;
mod signals;

use std::collections::BTreeMap;
use std::path::Path;

pub use printing::{Style, note, print, print_json, say, show_error, show_traces, warn};
use tokio::runtime::Builder;
use tokio_util::sync::CancellationToken;

use crate::support::diagnostic::Diagnostic;

/// An attempt's futures nest deeply, and some systems give a thread only 1 MiB.
const STACK_BYTES: usize = 16 << 20;

pub type Env = BTreeMap<String, String>;

/// This process's variables, less any that are not Unicode.
pub fn environment() -> Env {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .collect()
}

/// An empty variable counts as unset, and Windows spells names in any case.
pub fn variable<'a>(env: &'a Env, name: &str) -> Option<&'a str> {
    let matches = |key: &str| if cfg!(windows) { key.eq_ignore_ascii_case(name) } else { key == name };
    env.iter().find(|(key, value)| matches(key) && !value.is_empty()).map(|(_, value)| value.as_str())
}

pub fn home(env: &Env) -> Option<&Path> {
    variable(env, "HOME").or_else(|| variable(env, "USERPROFILE")).map(Path::new)
}

/// Does the work on a thread that has room for a run.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T, Diagnostic> {
    std::thread::scope(|scope| {
        let thread =
            std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).map_err(cannot_start)?;
        Ok(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// For work that a signal may simply kill.
pub fn block_on<T>(work: impl Future<Output = Result<T, Diagnostic>>) -> Result<T, Diagnostic> {
    finish(Builder::new_multi_thread().worker_threads(2), work)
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
    finish(&mut Builder::new_current_thread(), with_signals(work))
}

async fn with_signals<T>(work: impl AsyncFnOnce(&CancellationToken) -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
    let interrupted = CancellationToken::new();
    signals::watch(interrupted.clone()).map_err(cannot_start)?;
    work(&interrupted).await
}

fn finish<T>(builder: &mut Builder, work: impl Future<Output = Result<T, Diagnostic>>) -> Result<T, Diagnostic> {
    let runtime = builder.thread_stack_size(STACK_BYTES).enable_all().build().map_err(cannot_start)?;
    let outcome = runtime.block_on(Box::pin(work));
    // Blocking work that cannot be cancelled, such as a Git fetch or a read of standard input, is not waited for.
    runtime.shutdown_background();
    outcome
}

fn cannot_start(error: std::io::Error) -> Diagnostic {
    Diagnostic::machine(format!("cannot start: {error}")).with_fix("raise the limit on open files")
}
