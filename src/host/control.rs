//! The control: the same lifecycle with a bundle that holds nothing. A plugin is judged by how it differs from this.
//!
//! Its first boot has the witness in it, and proves the adapter's capabilities. Its second is of the bare host.

mod proof;
mod upgrade;

use std::io;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::json;
use strum::IntoEnumIterator;
pub use upgrade::UpgradeControl;

use self::proof::{Doubt, MARK, Proof, Prover, expect};
use super::{
    Boot, Capability, Conversation, Dsh, Dump, Host, InstalledPackage, Launch, Layout, LiveHost, Model, Offer,
    ProfileState, RowState, Scope, ScriptedModel, Tree, Unproved, Visit, WEB_PROFILE, diagnosis, sorted,
};
use crate::finding::{Blame, Code, Problem};
use crate::observe::{Activity, Files, HostFiles, Writer, kill_all};
use crate::report::{Inventory, StageId};
use crate::sandbox::Upload;
use crate::scenario::{HostOrigin, Timeouts};
use crate::workbench::{Ran, Workbench};

const EMPTY_BUNDLE: &str = "dsh-test-control";
/// Generous, because the result is shared by scenarios with any timeouts.
const BOOT_MS: u64 = 120_000;
const EXIT_GRACE: Duration = Duration::from_secs(1);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Control {
    pub profile: String,
    pub launch: Launch,
    pub unproved: Unproved,
    /// What was changed in the host to make it work, in words.
    pub mends: Vec<String>,
    pub dump: Dump,
    pub tree: Tree,
    pub offer: Offer,
    /// What the default preset alone offers.
    pub default_offer: Inventory,
    pub model: Option<Model>,
    pub visit: Option<Visit>,
    pub files: HostFiles,
    /// The profile after a plugin has been removed from it.
    pub emptied_profile: ProfileState,
    pub leftover_commands: Vec<String>,
    pub hosts_attempted: Vec<String>,
    pub packages: Vec<InstalledPackage>,
    pub measured_at: Option<SystemTime>,
    /// A proof ran out of time, which may be bad luck.
    #[serde(skip)]
    pub was_late: bool,
}

impl Control {
    /// `preload` is a script to load before the host.
    pub(super) async fn measure(
        bench: &Workbench,
        host: &Host,
        profile: &str,
        preload: Option<&str>,
    ) -> Result<Self, Problem> {
        let mut layout = Layout::new(bench, &host.installation);
        layout.create(bench).await?;
        let model = ScriptedModel::start(bench, &mut layout).await?;
        let timeouts = Timeouts { boot_ms: BOOT_MS, ..Timeouts::default() };
        let dsh = Dsh { bench, layout: &layout, profile, timeouts: &timeouts };
        let mut control = Self {
            profile: profile.to_owned(),
            launch: Launch {
                is_mended: host.has_browser && host.installed.from == HostOrigin::Pypi,
                preload: preload.map(str::to_owned),
                ..Launch::default()
            },
            packages: host.installed.packages.clone(),
            measured_at: Some(SystemTime::now()),
            ..Self::default()
        };
        control
            .go_through_lifecycle(&dsh, &model, host.has_browser)
            .await
            .map_err(|problem| blame_host(problem, host))?;
        Ok(control)
    }

    /// Whether the row is not active on the bare host either.
    pub fn excuses(&self, row: &super::Row) -> bool {
        self.tree.rows.iter().any(|known| known.name == row.name && !known.is_settled())
    }

    /// The fibers that have failed, less those that do on the bare host too.
    pub fn new_failed_children<'a>(&'a self, tree: &'a Tree) -> impl Iterator<Item = &'a super::FailedChild> {
        let bare = &self.tree.failed_children;
        let children = tree.failed_children.iter();
        children.filter(|child| !bare.iter().any(|known| (&known.name, &known.row) == (&child.name, &child.row)))
    }

    pub fn can(&self, capability: Capability) -> bool {
        !self.unproved.includes(capability)
    }

    pub(super) fn is_worth_caching(&self) -> bool {
        !self.was_late
    }

    /// Whether a cached control may be used. One with a failed proof counts only if it was measured since then.
    pub(super) fn holds_since(&self, since: SystemTime) -> bool {
        self.unproved.is_empty() || self.measured_at >= Some(since)
    }

    pub fn provides(&self, service: &str) -> bool {
        self.offer.services.iter().any(|known| known.name == service)
    }

    fn has_web(&self) -> bool {
        self.profile == WEB_PROFILE || self.dump.has_web_server()
    }

    async fn go_through_lifecycle(
        &mut self,
        dsh: &Dsh<'_>,
        model: &ScriptedModel,
        has_browser: bool,
    ) -> Result<(), Problem> {
        let (agent, watch) = (dsh.bench.agent(), dsh.layout.watch(dsh.profile, None));
        let mut files = Files::default();
        let tarball = upload_empty_bundle(dsh).await?;
        succeeded(&*dsh.add("control-add", &tarball).await?, "add a bundle")?;
        let dump = dsh.dump("control-dump", &[]).await?;
        succeeded(&dump, "print its configuration")?;
        self.dump = Dump::parse(&dump)
            .map_err(|cause| Code::HostUndrivable.because(format!("its configuration is unreadable: {cause}")))?;
        self.launch.fit(dsh, &self.dump).await?;
        files.update(agent, &watch, StageId::InstallDsh, Writer::PackageManager).await?;
        let before = files.entries.iter().map(|(path, seen)| (path.clone(), seen.digest)).collect();

        let conversation = self.prove_with_witness(dsh, model).await?;

        succeeded(&*dsh.plugin("control-remove", &["remove", EMPTY_BUNDLE]).await?, "remove a bundle")?;
        self.emptied_profile = dsh.state().await?;
        if self.can(Capability::Rows) {
            let live = self.boot(dsh, "control-reboot").await?;
            if let Some(conversation) = &conversation {
                self.attempt(Capability::Sessions, reopens(&live, conversation)).await?;
            }
            self.look_around(dsh, &live, has_browser).await?;
            self.stop(dsh, &live).await?;
        }

        files.update(agent, &watch, StageId::InstallDsh, Writer::Host).await?;
        self.files = HostFiles::learn(&before, &files);
        let attempts = dsh.bench.traffic.attempts();
        self.hosts_attempted = sorted(
            attempts.iter().map(|attempt| &attempt.host).chain(self.visit.iter().flat_map(|visit| &visit.hosts)),
        );
        // Last, so that what a failed boot writes is not taken for the host's usual files.
        let (launch, unproved) = (self.launch.clone(), self.unproved.clone());
        self.attempt(Capability::Rows, proof::sees_failed_rows(dsh, &launch, &unproved)).await
    }

    /// Returns the session of a turn, if one could be taken.
    async fn prove_with_witness(
        &mut self,
        dsh: &Dsh<'_>,
        model: &ScriptedModel,
    ) -> Result<Option<Conversation>, Problem> {
        let mut untried = Unproved::default();
        [Capability::Fibers, Capability::Logs].into_iter().for_each(|capability| untried.insert(capability, ""));
        let boot = dsh.boot("control-boot", &self.launch, &untried, &[proof::witness_patch(dsh)]).await?;
        if let Boot::Undrivable(thrown) = boot {
            let is_root = thrown.capability.as_deref() == Some("root");
            self.unproved.insert(if is_root { Capability::Root } else { Capability::Rows }, thrown.message);
            return kill_all(dsh.bench.agent()).await.map(|()| None);
        }
        let live = self.settled(boot).await?;
        let mut default_model = None;
        let names_model = async {
            default_model = live.ask("defaultModel", json!({}), "name its model").await?;
            Ok(())
        };
        self.attempt(Capability::Agents, names_model).await?;
        self.model.clone_from(&default_model);

        let prover = Prover { live: &live, model, default_model, has_web: self.has_web() };
        let mut conversation = None;
        for capability in Capability::iter() {
            match capability {
                Capability::Turn => conversation = self.take_turn(dsh, &live, model).await?,
                Capability::PackageList => self.list_packages(&live).await?,
                _ => self.attempt(capability, prover.prove(capability)).await?,
            }
        }
        // A host whose own row has failed may well make no agent. That is a broken host, and no change of its API.
        let failed = self.tree.rows.iter().find(|row| matches!(row.state, RowState::Failed | RowState::Unimported));
        if let Some(row) = failed.filter(|_| self.can(Capability::Rows) && !self.can(Capability::Agents)) {
            return Err(Code::BootRowFailed.because(format!("row {} failed: {}", row.id, row.error)));
        }
        self.attempt(Capability::Sessions, async { Ok(live.close_sessions().await??) }).await?;
        self.mends = live.ask("usedMends", json!({}), "name its mends").await?;
        self.launch.is_mended = !self.mends.is_empty();
        self.stop(dsh, &live).await?;
        Ok(conversation)
    }

    /// Runs a proof, unless the capability is already known to be of no use.
    async fn attempt(&mut self, capability: Capability, proof: impl Future<Output = Proof>) -> Result<(), Problem> {
        if !self.can(capability) {
            return Ok(());
        }
        match proof.await {
            Ok(()) => {}
            Err(Doubt::Wrong(cause)) => self.unproved.insert(capability, cause),
            Err(Doubt::Late) => {
                self.was_late = true;
                self.unproved.insert(capability, "the host gave no answer in time");
            }
            Err(Doubt::Fatal(problem)) => return Err(problem),
        }
        Ok(())
    }

    async fn boot(&mut self, dsh: &Dsh<'_>, label: &str) -> Result<LiveHost, Problem> {
        self.settled(dsh.boot(label, &self.launch, &self.unproved, &[]).await?).await
    }

    async fn settled(&mut self, boot: Boot) -> Result<LiveHost, Problem> {
        match boot {
            Boot::Settled(live, tree) => {
                // A host that is about to give up has settled too.
                if tree.rows.iter().any(|row| !row.is_settled()) {
                    live.stay_up_until(live.settled_at + EXIT_GRACE).await?;
                }
                self.tree = tree;
                Ok(*live)
            }
            Boot::Undrivable(thrown) => Err(thrown.into_problem("start")),
            Boot::Ended(ran) => {
                Err(Code::BootExited.because(diagnosis::command_failure(&ran)).with_evidence(&ran.logs))
            }
            Boot::TimedOut(ran, Some(_)) => {
                Err(Code::BootTimeout.because("it never finished starting").with_evidence(&ran.logs))
            }
            Boot::TimedOut(ran, None) => {
                let cause = diagnosis::cause(&ran.stderr).map(|cause| format!(": {cause}")).unwrap_or_default();
                Err(Code::HostUndrivable.because(format!("it never loaded the probe{cause}")).with_evidence(&ran.logs))
            }
        }
    }

    async fn take_turn(
        &mut self,
        dsh: &Dsh<'_>,
        live: &LiveHost,
        model: &ScriptedModel,
    ) -> Result<Option<Conversation>, Problem> {
        let conversation = Conversation::new(self.model.clone(), None);
        let completes = async {
            let turn = live.harmless_turn(model, dsh.layout, &conversation).await?;
            if turn.call.timed_out { Err(Doubt::Late) } else { turn.failure().map_or(Ok(()), |it| Err(it.into())) }
        };
        self.attempt(Capability::Turn, completes).await?;
        Ok(self.can(Capability::Turn).then_some(conversation))
    }

    async fn list_packages(&mut self, live: &LiveHost) -> Result<(), Problem> {
        let mut packages = std::mem::take(&mut self.packages);
        let lists = async {
            if packages.is_empty() {
                packages = live.ask("bundledPackages", json!({}), "list its packages").await?;
            }
            expect(packages.iter().any(InstalledPackage::is_of_host_family), "none of DSH's own packages is listed")
        };
        self.attempt(Capability::PackageList, lists).await?;
        self.packages = packages;
        Ok(())
    }

    /// Notes what the bare host offers and shows.
    async fn look_around(&mut self, dsh: &Dsh<'_>, live: &LiveHost, has_browser: bool) -> Result<(), Problem> {
        self.default_offer = live.offer(Scope::DefaultPreset).await?.names();
        self.offer = live.offer(Scope::EveryPreset).await?;
        if let Some(failure) = self.offer.failures.iter().find(|failure| failure.preset.is_none()) {
            return Err(Code::InventoryAgentFailed.because(format!("it cannot create an agent: {}", failure.error)));
        }
        if has_browser && self.has_web() && self.can(Capability::WebAddress) {
            let visit = live.visit_and_plant(dsh, MARK).await?;
            if let Some(cause) = visit.load_failure() {
                self.unproved.insert(Capability::Page, format!("the web UI {cause}"));
            } else if let Some(cause) = visit.unseen_planted_fault(MARK) {
                self.unproved.insert(Capability::PageFaults, cause);
            }
            self.visit = Some(visit);
        }
        self.tree = live.tree().await?;
        Ok(())
    }

    async fn stop(&mut self, dsh: &Dsh<'_>, live: &LiveHost) -> Result<(), Problem> {
        live.stop().await?;
        let left = Activity::observe(dsh.bench.agent(), EXIT_GRACE, 0).await?;
        self.leftover_commands.extend(left.processes.into_iter().map(|process| process.command));
        kill_all(dsh.bench.agent()).await
    }
}

async fn reopens(live: &LiveHost, stored: &Conversation) -> Proof {
    live.reopen(stored).await??;
    let absent = Conversation::new(stored.model.clone(), None);
    expect(live.reopen(&absent).await?.is_err(), "a session that does not exist seems to open")
}

async fn upload_empty_bundle(dsh: &Dsh<'_>) -> Result<String, Problem> {
    let pack = || -> io::Result<Vec<u8>> {
        let manifest =
            json!({ "name": EMPTY_BUNDLE, "version": "1.0.0", "dsh": { "bundle": { "patch": "./patch.yml" } } });
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (path, text) in [("package/package.json", manifest.to_string()), ("package/patch.yml", "[]\n".to_owned())] {
            let mut header = tar::Header::new_ustar();
            header.set_size(text.len() as u64);
            header.set_mode(0o644);
            archive.append_data(&mut header, path, text.as_bytes())?;
        }
        archive.into_inner()?.finish()
    };
    let bytes = pack().map_err(|error| Code::EngineFailed.because(format!("cannot pack the control: {error}")))?;
    let path = format!("{}/control.tgz", dsh.layout.scratch);
    dsh.bench.agent().upload_from(bytes.as_slice(), &path, Upload::File).await?;
    Ok(path)
}

fn succeeded(ran: &Ran, purpose: &str) -> Result<(), Problem> {
    if ran.exit.is_success() {
        return Ok(());
    }
    Err(Code::BootExited
        .because(format!("it cannot {purpose}: {}", diagnosis::command_failure(ran)))
        .with_evidence(&ran.logs))
}

/// With no plugin present, what would be the plugin's fault is the host's.
fn blame_host(problem: Problem, host: &Host) -> Problem {
    let (code, verb) = match (problem.code, problem.code.entry().blame) {
        (Code::HostUndrivable | Code::InventoryAgentFailed, _) => (Code::HostUndrivable, "cannot be driven"),
        (_, Blame::Plugin(_)) => (Code::HostBootFailed, "fails with no plugin installed"),
        _ => return problem,
    };
    code.because(format!("DSH {} {verb}: {}", host.installed.version, problem.message)).with_evidence(problem.evidence)
}
