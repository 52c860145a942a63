//! `--shell-on-failure`.

use futures_util::future::LocalBoxFuture;

use super::Driver;
use crate::lifecycle::testbed::Testbed;
use crate::report::{Event, StageId};
use crate::sandbox::Shell;
use crate::support::diagnostic::Diagnostic;

/// The plugin may have written the start-up files, so none is read. Nor is a history left.
const SHELL: [&str; 6] = ["env", "PS1=sandbox:\\w$ ", "HISTFILE=/dev/null", "bash", "--noprofile", "--norc"];

/// Hands the sandbox of a failed attempt to a person.
pub async fn open(driver: &Driver<'_>, visit: fn(Shell) -> LocalBoxFuture<'static, Result<(), Diagnostic>>) {
    let Testbed { sandbox, layout, profile, .. } = &driver.bed;
    let shell = sandbox.handle.shell(layout.host_command(&SHELL, None));
    let Some((shell, stage)) = shell.zip(driver.log.last_failure()) else { return };
    let places = vec![
        ("profile", layout.profile_dir(profile)),
        ("source", format!("{}/subject/source", layout.scratch)),
        ("boot it", format!("dsh --profile {profile}")),
    ];
    // The network stays as the stage had it.
    let _opening = matches!(stage, StageId::Package | StageId::InstallPlugin | StageId::Update)
        .then(|| sandbox.traffic.open_for_packages());
    driver.log.emit(Event::ShellOpened { stage, places });
    if let Err(problem) = visit(shell).await {
        driver.log.emit(Event::Caution(format!("there is no shell: {}", problem.message)));
    }
}
