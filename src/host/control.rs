//! The control: the same lifecycle with a bundle that holds nothing. A plugin is judged by how it differs from this.

mod upgrade;

use std::io;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;
pub use upgrade::UpgradeControl;

use super::commands::Launch;
use super::{
    Boot, Conversation, Dsh, Dump, Host, InstalledPackage, Layout, LiveHost, Model, Offer, ProfileState, RowState,
    Scope, ScriptedModel, Tree, Visit, diagnosis, sorted,
};
use crate::finding::{Blame, Code, Problem};
use crate::observe::{Activity, Files, HostFiles, Writer, kill_all};
use crate::report::{Inventory, StageId};
use crate::sandbox::Upload;
use crate::scenario::Timeouts;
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
    pub dump: Dump,
    pub tree: Tree,
    pub offer: Offer,
    /// What the default preset alone offers.
    pub default_offer: Inventory,
    pub model: Option<Model>,
    /// Why a turn, or reopening its session, does not work on the bare host.
    pub turn_failure: Option<String>,
    pub visit: Option<Visit>,
    pub files: HostFiles,
    /// The profile after a plugin has been removed from it.
    pub emptied_profile: ProfileState,
    pub leftover_commands: Vec<String>,
    pub hosts_attempted: Vec<String>,
    pub packages: Vec<InstalledPackage>,
}

impl Control {
    pub(super) async fn measure(bench: &Workbench, host: &Host, profile: &str) -> Result<Self, Problem> {
        let mut layout = Layout::new(bench, &host.installation);
        layout.create(bench).await?;
        let model = ScriptedModel::start(bench, &mut layout).await?;
        let timeouts = Timeouts { boot_ms: BOOT_MS, ..Timeouts::default() };
        let dsh = Dsh { bench, layout: &layout, profile, timeouts: &timeouts };
        let mut control =
            Self { profile: profile.to_owned(), packages: host.installed.packages.clone(), ..Self::default() };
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

    /// What failed may have been bad luck, so such a result is not cached.
    pub fn is_sound(&self) -> bool {
        self.turn_failure.is_none() && self.visit.as_ref().is_none_or(|visit| visit.load_failure().is_none())
    }

    pub fn provides(&self, service: &str) -> bool {
        self.offer.services.iter().any(|known| known.name == service)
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
        self.launch = find_launch(dsh, &self.dump).await?;
        files.update(agent, &watch, StageId::InstallDsh, Writer::PackageManager).await?;
        let before = files.entries.iter().map(|(path, seen)| (path.clone(), seen.digest)).collect();

        let live = self.boot(dsh, "control-boot").await?;
        let conversation = self.look_around(dsh, &live, model, has_browser).await?;
        self.stop(dsh, &live).await?;

        succeeded(&*dsh.plugin("control-remove", &["remove", EMPTY_BUNDLE]).await?, "remove a bundle")?;
        self.emptied_profile = dsh.state().await?;
        let live = self.boot(dsh, "control-reboot").await?;
        if self.turn_failure.is_none() {
            self.turn_failure = live.reopen(&conversation).await?.err();
        }
        self.stop(dsh, &live).await?;

        files.update(agent, &watch, StageId::InstallDsh, Writer::Host).await?;
        self.files = HostFiles::learn(&before, &files);
        let attempts = dsh.bench.traffic.attempts();
        self.hosts_attempted = sorted(
            attempts.iter().map(|attempt| &attempt.host).chain(self.visit.iter().flat_map(|visit| &visit.hosts)),
        );
        Ok(())
    }

    async fn boot(&mut self, dsh: &Dsh<'_>, label: &str) -> Result<LiveHost, Problem> {
        match dsh.boot(label, &self.launch, &[]).await? {
            Boot::Settled(live, tree) => {
                self.tree = tree;
                Ok(*live)
            }
            Boot::Ended(ran) => {
                Err(Code::BootExited.because(diagnosis::command_failure(&ran)).with_evidence(&ran.logs))
            }
            Boot::TimedOut(ran, Some(_)) => {
                Err(Code::BootTimeout.because("it never finished starting").with_evidence(&ran.logs))
            }
            Boot::TimedOut(ran, None) => {
                Err(Code::HostUndrivable.because("it never loaded the probe").with_evidence(&ran.logs))
            }
        }
    }

    async fn look_around(
        &mut self,
        dsh: &Dsh<'_>,
        live: &LiveHost,
        model: &ScriptedModel,
        has_browser: bool,
    ) -> Result<Conversation, Problem> {
        // A host that is about to give up has settled too.
        if self.tree.rows.iter().any(|row| !row.is_settled()) {
            live.stay_up_until(live.settled_at + EXIT_GRACE).await?;
        }
        self.default_offer = live.offer(Scope::DefaultPreset).await?.names();
        self.offer = live.offer(Scope::EveryPreset).await?;
        if let Some(failure) = self.offer.failures.iter().find(|failure| failure.preset.is_none()) {
            return Err(
                match self.tree.rows.iter().find(|row| matches!(row.state, RowState::Failed | RowState::Unimported)) {
                    Some(row) => Code::BootRowFailed.because(format!("row {} failed: {}", row.id, row.error)),
                    None => Code::HostUndrivable.because(format!("it cannot create an agent: {}", failure.error)),
                },
            );
        }
        if self.packages.is_empty() {
            self.packages = live.ask("bundledPackages", json!({}), "list its packages").await?;
        }
        self.model = live.ask("defaultModel", json!({}), "name its model").await?;
        let conversation = Conversation::new(self.model.clone(), None);
        self.turn_failure = live.harmless_turn(model, dsh.layout, &conversation).await?.failure();
        self.turn_failure = self.turn_failure.take().or(live.close_sessions().await?.err());
        if has_browser && self.provides("webServer") {
            self.visit = Some(live.visit(dsh, &[], &[]).await?);
        }
        Ok(conversation)
    }

    async fn stop(&mut self, dsh: &Dsh<'_>, live: &LiveHost) -> Result<(), Problem> {
        self.tree = live.tree().await?;
        live.stop().await?;
        let left = Activity::observe(dsh.bench.agent(), EXIT_GRACE, 0).await?;
        self.leftover_commands.extend(left.processes.into_iter().map(|process| process.command));
        kill_all(dsh.bench.agent()).await
    }
}

/// Asks the profile's app which flags it takes, since they differ between releases.
async fn find_launch(dsh: &Dsh<'_>, dump: &Dump) -> Result<Launch, Problem> {
    let one_shot = dump.rows.iter().filter(|row| row.name.starts_with("@deepseek-ai/dsh-headless"));
    let mut launch =
        Launch { arguments: Vec::new(), one_shot_rows: one_shot.filter_map(|row| row.id.clone()).collect() };
    if dump.rows.iter().any(|row| row.name == "@deepseek-ai/dsh-host-webserver") {
        let no_open = dsh.query("control-help", &["--help"]).await?.mentions("--no-open").then_some("--no-open");
        launch.arguments =
            no_open.into_iter().chain(["--host", "127.0.0.1", "--port", "0"]).map(str::to_owned).collect();
    }
    Ok(launch)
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
