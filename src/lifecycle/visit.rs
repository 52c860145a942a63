//! `--shell-on-failure`: the sandbox of a failed attempt, handed to a person before it goes.

use futures_util::future::LocalBoxFuture;

use super::attempt::Attempt;
use super::site::Site;
use crate::finding::Problem;
use crate::report::{Event, StageId};
use crate::sandbox::Shell;

/// Returns when the person has left the shell.
pub type Visitor = fn(Shell) -> LocalBoxFuture<'static, Result<(), Problem>>;

/// The plugin may have written the start-up files, so none is read. Nor is a history left.
const SHELL: [&str; 6] = ["env", "PS1=sandbox:\\w$ ", "HISTFILE=/dev/null", "bash", "--noprofile", "--norc"];

impl Attempt<'_> {
    /// From then on nothing may change the sandbox.
    pub(super) fn awaits_visit(&self) -> bool {
        self.run.request.visitor.is_some() && self.log.has_failed()
    }

    pub(super) async fn host_visit(&self, site: &Site) {
        let (Some(visitor), Some(stage)) = (self.run.request.visitor, self.log.last_failure()) else { return };
        let Some(shell) = site.bench.sandbox.shell(site.layout.host_command(&SHELL, None)) else { return };
        let profile = site.control.borrow().profile.clone();
        let places = vec![
            ("profile", site.layout.profile_dir(&profile)),
            ("source", format!("{}/subject/source", site.layout.scratch)),
            ("boot it", format!("dsh --profile {profile}")),
        ];
        // The network stays as the stage had it.
        let _opening = matches!(stage, StageId::Package | StageId::InstallPlugin | StageId::Update)
            .then(|| site.bench.traffic.open_for_packages());
        (self.run.emit)(Event::ShellOpened { stage, places });
        if let Some(Err(problem)) = self.run.interrupted.run_until_cancelled(visitor(shell)).await {
            (self.run.emit)(Event::Caution(format!("there is no shell: {}", problem.message)));
        }
    }
}
