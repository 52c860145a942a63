//! What the stages that drive the host have in common: starting it, stopping it and changing its profile.

use std::rc::Rc;
use std::time::Duration;

use serde_json::{Value, json};

use super::attempt::Attempt;
use super::recorder::{Recorder, Stop};
use super::site::Site;
use super::{checks, plan};
use crate::finding::{Code, Problem};
use crate::host::{Boot, Capability, Control, Dsh, DumpRow, LiveHost, WEB_PROFILE};
use crate::observe::{Activity, Writer, kill_all};
use crate::scenario::{Check, Exercise, Requirement, Scenario};

/// For children that were told to end and have not quite.
const EXIT_GRACE: Duration = Duration::from_secs(1);

pub struct Trial<'a> {
    pub(super) attempt: &'a Attempt<'a>,
    pub scenario: &'a Scenario,
    pub log: &'a Recorder<'a>,
    pub site: &'a Site,
    pub control: Rc<Control>,
}

pub enum Started {
    Up { live: Rc<LiveHost>, active_rows: usize },
    Down { problems: Vec<Problem>, missing_services: Vec<String> },
}

impl<'a> Trial<'a> {
    pub(super) fn new(attempt: &'a Attempt<'a>, site: &'a Site) -> Self {
        Self {
            attempt,
            scenario: attempt.scenario,
            log: &attempt.log,
            site,
            control: Rc::clone(&site.control.borrow()),
        }
    }

    pub fn dsh(&self) -> Dsh<'_> {
        let (bench, layout) = (&self.site.bench, &self.site.layout);
        Dsh { bench, layout, profile: &self.control.profile, timeouts: &self.scenario.timeouts }
    }

    pub fn save(&self, name: &str, value: &impl serde::Serialize) -> String {
        self.attempt.evidence.save_json(&format!("{}-{name}.json", self.site.stage().as_str()), value)
    }

    pub fn observes(&self, requirement: Requirement) -> bool {
        requirement != Requirement::Off
    }

    /// Whether the check can run. If it cannot, that is recorded as the assertion `id`.
    pub fn supports(&self, id: &str, what: &str, needs: &[Capability]) -> bool {
        let problems = self.control.unproved.problems(what, needs);
        problems.is_empty() || self.log.check(id, "", problems)
    }

    /// Whether a name that is not listed is known to be absent.
    pub fn lists_everything(&self) -> bool {
        use Capability::*;
        [ServiceList, ToolList, CommandList, SkillList, RouteList, ClientList].iter().all(|it| self.control.can(*it))
    }

    /// The scenario's settings for rows, as a user's patch.
    pub fn row_settings(&self) -> Vec<Value> {
        self.scenario.config.iter().map(|(id, config)| json!({ "id": id, "config": config })).collect()
    }

    /// Those, and the rows that cassettes answer. While the plugin is absent, only the companions' apply.
    fn boot_settings(&self, has_plugin: bool) -> Vec<Value> {
        let (rows, mut settings) = (self.log.company().rows(), self.row_settings());
        settings.extend(self.site.replays.patches());
        settings.retain(|setting| has_plugin || rows.iter().any(|row| row.id.as_deref() == setting["id"].as_str()));
        settings
    }

    pub fn exercises(&self) -> impl Iterator<Item = (usize, &Exercise)> {
        plan::exercises(self.scenario, self.site.stage())
    }

    /// The web profile's control, if the profile is ours to choose and is not that one already.
    pub async fn web_alternative(&self) -> Result<Option<Rc<Control>>, Problem> {
        if self.scenario.profile.is_some() || self.control.profile == WEB_PROFILE {
            return Ok(None);
        }
        let announce = |text: &str| self.log.announce(text);
        let preparation = self.attempt.preparation(&announce);
        let host = self.attempt.run.host(false, WEB_PROFILE, &preparation).await?;
        self.attempt.run.control(&host, WEB_PROFILE, &preparation).await.map(Some)
    }

    /// Boots the host and judges it by its rows. `rows` are the plugin's, and none once it has been removed.
    pub async fn start(&self, label: &str, rows: Option<&[DumpRow]>) -> Result<Started, Problem> {
        self.control.unproved.problems("judging a boot", &[Capability::Rows]).pop().map_or(Ok(()), Err)?;
        let settings = self.boot_settings(rows.is_some());
        self.site.replays.rewind().await;
        let expected = [rows.unwrap_or_default(), &self.log.company().rows()].concat();
        let boot = self.dsh().boot(label, &self.control.launch, &self.control.unproved, &settings).await?;
        let failure = match boot {
            Boot::Settled(live, tree) => {
                self.log.command(&live.argv);
                let evidence = self.save(&format!("{label}-rows"), &tree);
                let mut failure = checks::inactive_rows(&tree, &self.control, &expected);
                if failure.problems.is_empty() {
                    let active_rows = tree.rows.iter().filter(|row| row.state == crate::host::RowState::Active).count();
                    return Ok(Started::Up { live: self.site.adopt(*live), active_rows });
                }
                let ran = live.stop().await?.ran;
                failure.explain_refusals(&ran);
                failure.with_evidence(&[evidence]).with_evidence(&ran.logs)
            }
            Boot::Undrivable(thrown) => return Err(thrown.into_problem("see the rows")),
            Boot::Ended(ran) => {
                self.log.ran(&ran);
                checks::ended_boot(&ran).with_evidence(&ran.logs)
            }
            Boot::TimedOut(ran, tree) => {
                self.log.ran(&ran);
                checks::timed_out_boot(tree.as_ref(), rows.unwrap_or(&expected), self.scenario.timeouts.boot_ms)
                    .with_evidence(&ran.logs)
            }
        };
        // What a failed boot leaves running is not a fault of its own.
        self.clear_up().await?;
        Ok(Started::Down { problems: failure.problems, missing_services: failure.missing_services })
    }

    /// A boot that must succeed, recorded as the assertion `id`.
    pub async fn start_again(&self, id: &str, occasion: &str, rows: Option<&[DumpRow]>) -> Result<Rc<LiveHost>, Stop> {
        match self.start(id.split('.').next().unwrap_or(id), rows).await? {
            Started::Up { live, active_rows } => {
                self.log.check(id, format!("{active_rows} rows are active {occasion}"), []);
                Ok(live)
            }
            Started::Down { problems, .. } => {
                self.log.check(id, "", problems.into_iter().map(|problem| problem.when(occasion)));
                Err(Stop::Recorded)
            }
        }
    }

    /// Stops the host in good order, if one is up. With `judge`, says what was wrong with its going.
    pub async fn stop(&self, judge: bool) -> Result<Vec<Problem>, Problem> {
        let Some(live) = self.site.live.take() else { return Ok(Vec::new()) };
        let stopped = live.stop().await?;
        let problems = checks::shutdown(&stopped, self.scenario.timeouts.cleanup_ms, self.scenario.runs(Check::Linger));
        if judge && stopped.ran.exit.is_success() {
            let left = Activity::observe(self.site.bench.agent(), EXIT_GRACE, 0).await?;
            self.site.leftovers.borrow_mut().push(left);
        }
        self.clear_up().await?;
        Ok(if judge { problems } else { Vec::new() })
    }

    /// Kills a host that an earlier failure left up.
    pub async fn kill(&self) -> Result<(), Problem> {
        match self.site.live.take() {
            Some(live) => live.kill().await.map(drop).and(self.clear_up().await),
            None => Ok(()),
        }
    }

    async fn clear_up(&self) -> Result<(), Problem> {
        kill_all(self.site.bench.agent()).await?;
        self.site.scan(Writer::Host).await
    }

    /// Chromium probes for routes of its own accord, so attempts on bare addresses meanwhile are not the plugin's.
    pub async fn in_browser<T>(&self, work: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
        let mut exhausted = self.site.count(true).await?;
        let outcome = work.await?;
        exhausted.extend(self.site.count(false).await?);
        exhausted.into_iter().for_each(|problem| self.log.report(problem));
        Ok(outcome)
    }

    /// Every session that was used so far must still open.
    pub async fn reopen_sessions(&self, live: &LiveHost, id: &str, occasion: &str) -> Result<(), Problem> {
        let conversations = self.site.conversations.borrow().clone();
        if conversations.is_empty() {
            return Ok(());
        }
        let mut problems = Vec::new();
        for conversation in &conversations {
            if let Err(cause) = live.reopen(conversation).await? {
                problems.push(
                    Code::SessionUnreadable.because(format!("the session does not open: {cause}")).when(occasion),
                );
            }
        }
        // One that is broken stays broken, and need not be reported again.
        if !self.log.check(id, format!("the session opens {occasion}"), problems) {
            self.site.conversations.borrow_mut().clear();
        }
        Ok(())
    }
}
