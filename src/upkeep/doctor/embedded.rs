//! The checks of `doctor` on a machine whose runs use the embedded sandbox.

use super::Chart;
use crate::lifecycle::Options;
use crate::sandbox::Browser;
use crate::sandbox::backend::Backend;
use crate::sandbox::backend::namespaces::Namespaces;
use crate::support::diagnostic::{Code, Severity};
use crate::support::process::Env;

pub(super) async fn check(env: &Env, reason: &str, chart: &mut Chart) {
    chart.record("engine", Ok(format!("{reason}, so runs use the embedded sandbox")));
    let backend = Namespaces::new(Options::new(env).backend_settings(env));
    chart.record("sandbox", backend.try_out().await.map(|()| "this system allows its namespaces".to_owned()));
    let mut lacking = backend.lacks();
    lacking.extend((backend.browser() == Browser::Absent).then_some("chromium"));
    let programs = match lacking.join(", ") {
        names if names.is_empty() => Ok("this machine has a compiler, Git and Chromium".to_owned()),
        names => Err(Code::SandboxMissingProgram
            .because(format!("this machine lacks {names}, so a check that needs one is unsupported"))
            .with_severity(Severity::Warning)),
    };
    chart.record("programs", programs);
    backend.finish().await;
}
