//! A sandbox with a user's home in it, and all that the observers have seen there. The stages work on this.

use super::replays::Replays;
use crate::dsh::{DshCli, Habit, Host, Layout, ScriptedModel};
use crate::gateway::Miss;
use crate::report::StageId;
use crate::sandbox::Sandbox;
use crate::sandbox::observe::{Activity, Files, HostFiles, Resources, Trace, Writer};
use crate::sandbox::protocol::Write;
use crate::scenario::Timeouts;
use crate::support::diagnostic::Diagnostic;

pub struct Testbed {
    pub sandbox: Sandbox,
    pub layout: Layout,
    pub model: ScriptedModel,
    pub replays: Replays,
    pub profile: String,
    pub timeouts: Timeouts,
    /// Goes before the name of each log.
    pub log_prefix: String,
    pub watches_files: bool,
    /// The package whose own folder is watched too.
    pub watched_package: Option<String>,
    pub seen: Observations,
    stage: StageId,
    resources: Resources,
}

#[derive(Default)]
pub struct Observations {
    pub files: Files,
    /// As of the last look.
    pub trace: Trace,
    /// What was still running after each orderly stop of the host.
    pub leftovers: Vec<Activity>,
    /// The stages in which something tried an address that had no name, and how often.
    pub bare_addresses: Vec<(StageId, u64)>,
    /// Limits that were reached, and have not been reported.
    limits: Vec<Diagnostic>,
}

/// Whose attempts on bare addresses those since the last count are. They have no name to tell them by.
#[derive(Clone, Copy, PartialEq)]
pub enum Sender {
    Plugin,
    /// A package manager, or Chromium, which probes for routes of its own accord.
    Other,
}

impl Testbed {
    /// The home is empty until `create_home` or `take_home_from`.
    pub async fn open(
        sandbox: Sandbox,
        host: &Host,
        profile: &str,
        timeouts: Timeouts,
        habits: &[Habit],
    ) -> Result<Self, Diagnostic> {
        let mut layout = Layout::new(&sandbox, &host.installation, habits);
        let model = ScriptedModel::start(&sandbox, &mut layout).await?;
        Ok(Self {
            sandbox,
            layout,
            model,
            timeouts,
            replays: Replays::default(),
            profile: profile.to_owned(),
            log_prefix: String::new(),
            watches_files: true,
            watched_package: None,
            seen: Observations::default(),
            stage: StageId::InstallDsh,
            resources: Resources::default(),
        })
    }

    pub async fn create_home(&self) -> Result<(), Diagnostic> {
        self.layout.create(&self.sandbox).await
    }

    /// Gives the home the files that the bare host writes once, so that overwriting one is seen.
    pub async fn furnish_like(&self, bare: &HostFiles) -> Result<(), Diagnostic> {
        let files = bare.seeds().iter().map(|(path, text)| (self.layout.resolve(path), text.clone())).collect();
        self.sandbox.agent.call(Write { directories: Vec::new(), files, is_private: true }).await
    }

    /// Goes on with another testbed's files, and with all that was seen there.
    pub async fn take_home_from(&mut self, earlier: &mut Self) -> Result<(), Diagnostic> {
        self.sandbox.copy_files_from(&earlier.sandbox).await?;
        self.sandbox.traffic.inherit(&earlier.sandbox.traffic);
        self.seen = std::mem::take(&mut earlier.seen);
        self.watched_package.clone_from(&earlier.watched_package);
        self.layout.traced.clone_from(&earlier.layout.traced);
        self.enter(earlier.stage);
        Ok(())
    }

    pub fn dsh(&self) -> DshCli<'_> {
        let Self { sandbox, layout, profile, timeouts, log_prefix, .. } = self;
        DshCli { sandbox, layout, profile, timeouts, log_prefix }
    }

    /// What is seen from now on is put down to this stage.
    pub fn enter(&mut self, stage: StageId) {
        self.stage = stage;
        self.sandbox.traffic.enter(stage);
    }

    pub fn stage(&self) -> StageId {
        self.stage
    }

    pub async fn scan(&mut self, writer: Writer) -> Result<(), Diagnostic> {
        if !self.watches_files {
            return Ok(());
        }
        let mut watch = self.layout.watch(&self.profile, self.watched_package.as_deref());
        watch.needles = self.sandbox.evidence.canary().needles().into_iter().map(|(_, needle)| needle).collect();
        self.seen.files.update(&self.sandbox.agent, &watch, self.stage, writer).await
    }

    /// The notes of all the hosts that have run here.
    pub async fn trace(&self) -> Result<Trace, Diagnostic> {
        let notes = self.sandbox.agent.read(&self.layout.trace_file()).await?.unwrap_or_default();
        let package = self.layout.traced.as_ref().map(|traced| traced.package.clone());
        Ok(Trace::parse(&notes, package, |text| self.layout.shown_with_plugin(text, &self.profile)))
    }

    /// For when the code that they point into has been replaced.
    pub async fn forget_trace(&self) -> Result<(), Diagnostic> {
        self.sandbox.agent.write(&[], &[(self.layout.trace_file(), String::new())]).await
    }

    /// The requests since the last time that a cassette or a mock could not answer.
    pub async fn take_misses(&self) -> Result<Vec<Diagnostic>, Diagnostic> {
        let misses = self.sandbox.traffic.mocks().map(|mocks| mocks.take_misses()).unwrap_or_default();
        let trace = if misses.is_empty() { Trace::default() } else { self.trace().await? };
        let of_mocks = misses.into_iter().map(|Miss { address, problem }| problem.with_stack(&trace.request(&address)));
        Ok(self.replays.take_misses().into_iter().chain(of_mocks).collect())
    }

    /// The limits that were reached since the last time that this was asked.
    pub async fn limits_reached(&mut self, sender: Sender) -> Result<Vec<Diagnostic>, Diagnostic> {
        self.count(sender).await?;
        Ok(std::mem::take(&mut self.seen.limits))
    }

    /// Does work in Chromium, whose own attempts on bare addresses are not held against the plugin.
    pub async fn in_browser<T>(
        &mut self,
        work: impl AsyncFnOnce(&DshCli<'_>) -> Result<T, Diagnostic>,
    ) -> Result<T, Diagnostic> {
        self.count(Sender::Plugin).await?;
        let outcome = work(&self.dsh()).await?;
        self.count(Sender::Other).await.map(|()| outcome)
    }

    async fn count(&mut self, sender: Sender) -> Result<(), Diagnostic> {
        let now = Resources::observe(&self.sandbox).await?;
        if sender == Sender::Plugin && now.unroutable > self.resources.unroutable {
            self.seen.bare_addresses.push((self.stage, now.unroutable - self.resources.unroutable));
        }
        self.seen.limits.extend(now.exhausted_since(&self.resources));
        self.resources = now;
        Ok(())
    }
}
