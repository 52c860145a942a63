//! Finds out whether a failure comes only of the sandbox being like a user's machine, by trying again without that.

use super::Sequence;
use crate::dsh::Habit;
use crate::lifecycle::Purpose;
use crate::lifecycle::attempt::Attempt;
use crate::lifecycle::checks::habits::{caused_by, may_cause};
use crate::lifecycle::driver::install::Plugins;
use crate::lifecycle::driver::{Driver, prepare};
use crate::lifecycle::inputs::Sources;
use crate::lifecycle::plan::selection::old_host;
use crate::lifecycle::recorder::Recorder;
use crate::lifecycle::run::HostRun;
use crate::report::StageId;
use crate::report::evidence::Evidence;
use crate::scenario::{Check, Scenario};
use crate::support::diagnostic::{Code, Diagnostic, TopicKind, Verdict};
use crate::support::scratch::Scratch;

/// The attempt up to the stage that failed.
struct Retry<'a> {
    attempt: Attempt<'a>,
    packed: &'a (Sources<'a>, Plugins),
    /// It holds the tarballs.
    original: &'a Driver<'a>,
    code: Code,
}

/// Adds the habit that causes the current stage's first error to its message, if one does. It is tried once for each host.
pub async fn explain(attempt: Attempt<'_>, log: &Recorder<'_>, driver: &Driver<'_>, packed: &(Sources<'_>, Plugins)) {
    let (Attempt { plan, host, .. }, errors) = (attempt, log.errors());
    let (Some(error), Some(stage)) = (errors.first().filter(|it| may_cause(it)), log.current()) else { return };
    // A test is tried again by itself, which is quicker.
    let is_first = stage <= StageId::Update
        && error.names(TopicKind::Test).next().is_none()
        && log.last_failure().is_none()
        && !driver.is_abandoned
        && matches!(plan.options.purpose, Purpose::Test);
    // A retry would spend the attempt's own deadline, and would start on the wrong host after an upgrade.
    let can_retry = host.scenario.timeouts.overall_ms.is_none() && old_host(&host.scenario, attempt.case).is_none();
    if !is_first || !can_retry || host.has_retried.replace(true) {
        return;
    }
    log.announce("trying again, in case a path or a variable of the sandbox is the cause");
    let host = &HostRun { scenario: narrowed(&host.scenario, &driver.bed.profile, log), ..host.clone() };
    let retry =
        Retry { attempt: Attempt { host, case: Some(stage), ..attempt }, packed, original: driver, code: error.code };
    if let Some(habit) = retry.cause().await {
        log.amend_first_error(|error| caused_by(error, habit));
    }
}

/// Without the slow checks that have found nothing.
fn narrowed(scenario: &Scenario, profile: &str, log: &Recorder<'_>) -> Scenario {
    let mut scenario = Scenario { profile: Some(profile.to_owned()), ..scenario.clone() };
    let slow = [Check::Linger, Check::Toggle, Check::Restart, Check::Browser, Check::Parity];
    let is_needed = |check: &Check| log.has_failed_assertion(&format!("{}.", check.as_str()));
    scenario
        .skip
        .extend(slow.into_iter().filter(|check| !is_needed(check)).chain(Check::ON_COPIES).chain([Check::Tests]));
    scenario
}

impl Retry<'_> {
    /// Both results are seen twice, since a plugin that fails at random gives them too.
    async fn cause(&self) -> Option<Habit> {
        self.fails(&[]).await.filter(|fails| !fails)?;
        for habit in self.attempt.habits {
            if self.fails(&[*habit]).await? {
                return (!self.fails(&[]).await? && self.fails(&[*habit]).await?).then_some(*habit);
            }
        }
        None
    }

    /// Whether the same error comes with just these habits. `None` if something else goes wrong.
    async fn fails(&self, habits: &[Habit]) -> Option<bool> {
        let (folder, (sources, plugins)) = (Scratch::new().ok()?, self.packed);
        let evidence = &Evidence::new(folder.path().to_owned(), self.attempt.secrets);
        let attempt = Attempt { habits, evidence, ..self.attempt };
        let log = Recorder::new(0, attempt.identity(), None, evidence, &|_| {});
        let mut driver = prepare::install_dsh(attempt, &log, sources).await.ok()?;
        let is_ready = bring_tarballs(self.original, &driver, plugins).await.is_ok();
        if is_ready {
            let _ = Box::pin(Sequence::new(attempt, &log).live_through(&mut driver, plugins)).await;
        }
        driver.bed.sandbox.handle.dismiss().await.ok()?;
        let fails = log.has_found(|it| it.code == self.code && it.is_error());
        (is_ready && (fails || log.verdict() == Verdict::Passed)).then_some(fails)
    }
}

/// Sandboxes that are not confined read each other's files where they are.
async fn bring_tarballs(from: &Driver<'_>, to: &Driver<'_>, plugins: &Plugins) -> Result<(), Diagnostic> {
    let (from, to) = (&from.bed.sandbox, &to.bed.sandbox);
    let all = [&plugins.subject].into_iter().chain(&plugins.previous).chain(&plugins.companions);
    for folder in all.flat_map(|plugin| plugin.installable.folders()).filter(|_| to.abilities.confines) {
        from.agent.send_folder(folder, &to.agent).await?;
    }
    Ok(())
}
