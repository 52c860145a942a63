//! Takes an empty bundle through the stages, and notes what the host does by itself.
//!
//! The first boot has the witness in it, and proves the adapter's capabilities. The second is of the bare host.

use std::collections::BTreeMap;
use std::io;
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};
use strum::IntoEnumIterator;

use super::proof::{self, Doubt, MARK, Proof, Prover, expect};
use crate::dsh::protocol::{BundledPackages, DefaultModel, UsedMends};
use crate::dsh::{
    Boot, Capability, Conversation, Habit, Host, InstalledPackage, Itinerary, Launch, LiveHost, RowState,
    SUBPROCESS_FOLDER, Scope, Turn, Unproved, messages,
};
use crate::lifecycle::checks::machine;
use crate::lifecycle::control::Control;
use crate::lifecycle::inputs::{Installable, PackageId};
use crate::lifecycle::stages::boot::{self, EXIT_GRACE};
use crate::lifecycle::stages::exercises::Caller;
use crate::lifecycle::stages::machine::conditions;
use crate::lifecycle::stages::prompt::Speaker;
use crate::lifecycle::stages::{Removal, assemble, browser, install};
use crate::lifecycle::testbed::Testbed;
use crate::sandbox::observe::{Ending, HostFiles, Writer};
use crate::sandbox::{Ran, Sandbox, UploadMode};
use crate::scenario::{Browser, HostOrigin, Timeouts};
use crate::support::diagnostic::{Blame, Code, Diagnostic};
use crate::support::text::sorted;

const EMPTY_BUNDLE: &str = "dsh-test-control";
/// Generous, because the result is shared by scenarios with any timeouts.
const BOOT_MS: u64 = 120_000;

/// Each path with a digest of its content.
pub type Digests = BTreeMap<Box<str>, Option<u64>>;

/// A control while it is being filled in.
pub struct Measurement<'a> {
    pub bed: &'a mut Testbed,
    pub control: Control,
}

pub async fn testbed(sandbox: Sandbox, host: &Host, profile: &str, log_prefix: &str) -> Result<Testbed, Diagnostic> {
    let mut bed =
        Testbed::open(sandbox, host, profile, Timeouts { boot_ms: BOOT_MS, ..Timeouts::default() }, Habit::ALL).await?;
    log_prefix.clone_into(&mut bed.log_prefix);
    Ok(bed)
}

/// `preload` is a script to load before the host, and `settings` are the scenario's for the host's rows.
pub async fn measure(
    bed: &mut Testbed,
    host: &Host,
    preload: Option<&str>,
    settings: &[Value],
) -> Result<Control, Diagnostic> {
    let control = Control {
        profile: bed.profile.clone(),
        launch: Launch {
            is_mended: host.has_browser() && host.installed.from == HostOrigin::Pypi,
            preload: preload.map(str::to_owned),
            ..Launch::default()
        },
        lacks_browser: host.browser == Some(crate::sandbox::Browser::Absent),
        packages: host.installed.packages.clone(),
        measured_at: Some(SystemTime::now()),
        ..Control::default()
    };
    let mut measurement = Measurement { bed, control };
    let failure = measurement.go(host.has_browser(), settings).await.err();
    let Measurement { bed, mut control } = measurement;
    let is_suspect = !control.unproved.is_empty() || machine::is_in_doubt(failure.as_slice());
    if is_suspect && let Some(fault) = machine::fault(&conditions(&bed.sandbox).await, Duration::from_millis(BOOT_MS)) {
        return Err(machine::excusing(fault, failure.as_slice()));
    }
    control.was_late |= bed.sandbox.clock.longest_stall() >= machine::HARMFUL_STALL;
    failure.map_or(Ok(control), |problem| Err(blame_host(problem, host)))
}

impl Measurement<'_> {
    async fn go(&mut self, has_browser: bool, settings: &[Value]) -> Result<(), Diagnostic> {
        self.install().await?;
        self.control.launch.fit(&self.bed.dsh(), &self.control.dump).await?;
        let before = self.files_before_boot().await?;
        let session = self.prove_with_witness().await?;
        self.uninstall().await?;
        let after_first_boot = self.bed.seen.files.digests();
        if self.control.can(Capability::Rows) {
            let live = self.boot("reboot").await?;
            self.look_around(&live, session.as_ref(), has_browser).await?;
            self.use_with(settings).await?;
        }
        self.learn(&before).await?;
        for path in self.control.files.written_once(&after_first_boot, &self.bed.seen.files) {
            let text = self.bed.sandbox.agent.read(&self.bed.layout.resolve(&path)).await?;
            self.control.files.seed(path, text, &self.bed.seen.files);
        }
        // Last, so that what a failed boot writes is not taken for the host's usual files.
        let Control { launch, unproved, .. } = self.control.clone();
        self.control.prove(Capability::Rows, proof::sees_failed_rows(self.bed, &launch, &unproved)).await
    }

    /// Lets the host write what these settings make it write. They may need the plugin, so a failure here is no fault.
    async fn use_with(&mut self, settings: &[Value]) -> Result<(), Diagnostic> {
        if settings.is_empty() {
            return Ok(());
        }
        let Control { launch, unproved, model, .. } = &self.control;
        if let Boot::Settled(live, _) = boot::boot(self.bed, "settings", launch, unproved, settings).await? {
            let turn = Caller::new(self.bed, &live, unproved, model.clone()).harmless_turn().await.ok();
            self.control.prompt_size = turn.as_ref().and_then(Turn::prompt_size).or(self.control.prompt_size);
            live.stop().await?;
        }
        boot::clear_up(self.bed, Ending::CutShort).await
    }

    pub async fn install(&mut self) -> Result<(), Diagnostic> {
        self.bed.create_home().await?;
        let bundle = upload_empty_bundle(self.bed).await?;
        succeeded(&install::install(self.bed, &bundle).await?.ran, "add a bundle")?;
        self.assemble().await
    }

    pub async fn assemble(&mut self) -> Result<(), Diagnostic> {
        let (ran, dump) = assemble::assemble(self.bed, &[]).await?;
        succeeded(&ran, "print its configuration")?;
        self.control.dump =
            dump.map_err(|cause| Code::HostUndrivable.because("its configuration is unreadable").quoting(cause))?;
        Ok(())
    }

    pub async fn files_before_boot(&mut self) -> Result<Digests, Diagnostic> {
        self.bed.scan(Writer::PackageManager).await.map(|()| self.bed.seen.files.digests())
    }

    pub async fn uninstall(&mut self) -> Result<(), Diagnostic> {
        let Removal { ran, state } = install::uninstall(self.bed, EMPTY_BUNDLE).await?;
        self.control.emptied_profile = state;
        succeeded(&ran, "remove a bundle")
    }

    /// Notes the host's own files, and the hosts that it tried to reach.
    pub async fn learn(&mut self, before: &Digests) -> Result<(), Diagnostic> {
        self.bed.scan(Writer::Host).await?;
        self.control.files = HostFiles::learn(before, &self.bed.seen.files);
        self.control.files.add_random_folder(SUBPROCESS_FOLDER);
        self.control.hosts_attempted = sorted(self.bed.sandbox.traffic.contacts().iter().map(|contact| &contact.host));
        Ok(())
    }

    /// Returns the session of a turn, if one could be taken.
    async fn prove_with_witness(&mut self) -> Result<Option<Conversation>, Diagnostic> {
        let mut untried = Unproved::default();
        [Capability::Fibers, Capability::Logs].into_iter().for_each(|capability| untried.insert(capability, ""));
        let booted =
            boot::boot(self.bed, "boot", &self.control.launch, &untried, &[proof::witness_patch(self.bed)]).await?;
        if let Boot::Undrivable(thrown) = booted {
            let is_root = thrown.capability.as_deref() == Some("root");
            self.control.unproved.insert(if is_root { Capability::Root } else { Capability::Rows }, thrown.message);
            return boot::clear_up(self.bed, Ending::CutShort).await.map(|()| None);
        }
        let live = self.settled(booted).await?;
        let mut default_model = None;
        let names_model = async {
            default_model = live.ask(DefaultModel {}, "name its model").await?;
            Ok(())
        };
        self.control.prove(Capability::Agents, names_model).await?;
        self.control.model.clone_from(&default_model);

        let model = self.bed.model.clone();
        let prover = Prover { live: &live, model: &model, default_model, has_web: self.control.has_web() };
        let mut session = None;
        for capability in Capability::iter() {
            match capability {
                Capability::Turn => session = self.take_turn(&live).await?,
                Capability::History => {
                    let speaker = Speaker { bed: self.bed, live: &live, model: &prover.default_model };
                    self.control.prove(capability, proof::reads_history(speaker)).await?;
                }
                Capability::PackageList => self.list_packages(&live).await?,
                _ => self.control.prove(capability, prover.prove(capability)).await?,
            }
        }
        let control = &mut self.control;
        // A host whose own row has failed may well make no agent. That is a broken host, and no change of its API.
        let failed = control.tree.rows.iter().find(|row| matches!(row.state, RowState::Failed | RowState::Unimported));
        if let Some(row) = failed.filter(|_| control.can(Capability::Rows) && !control.can(Capability::Agents)) {
            return Err(Code::BootRowFailed.because(format!("row {} failed", row.id)).quoting(&row.error));
        }
        control.mends = live.ask(UsedMends {}, "name its mends").await?;
        control.launch.is_mended = !control.mends.is_empty();
        self.save_and_stop(&live).await.map(|()| session)
    }

    pub async fn boot(&mut self, label: &str) -> Result<LiveHost, Diagnostic> {
        let booted = boot::boot(self.bed, label, &self.control.launch, &self.control.unproved, &[]).await?;
        self.settled(booted).await
    }

    async fn settled(&mut self, boot: Boot) -> Result<LiveHost, Diagnostic> {
        match boot {
            Boot::Settled(live, tree) => {
                // A host that is about to give up has settled too.
                if tree.rows.iter().any(|row| !row.is_settled()) {
                    live.stay_up_until(live.settled_at + EXIT_GRACE).await?;
                }
                self.control.tree = tree;
                Ok(*live)
            }
            Boot::Undrivable(thrown) => Err(thrown.into_problem("start")),
            Boot::Ended(ran) => Err(Code::BootExited.because(messages::command_failure(&ran)).with_evidence(&ran.logs)),
            Boot::TimedOut(ran, Some(_)) => {
                Err(Code::BootTimeout.because("it never finished starting").with_evidence(&ran.logs))
            }
            Boot::TimedOut(ran, None) => {
                let cause = messages::cause(&ran.stderr).map(|cause| format!(": {cause}")).unwrap_or_default();
                Err(Code::HostUndrivable.because(format!("it never loaded the probe{cause}")).with_evidence(&ran.logs))
            }
        }
    }

    /// Returns its session, if this host can take a turn.
    pub async fn take_turn(&mut self, live: &LiveHost) -> Result<Option<Conversation>, Diagnostic> {
        let unproved = self.control.unproved.clone();
        let mut caller = Caller::new(self.bed, live, &unproved, self.control.model.clone());
        let completes = async {
            let turn = caller.harmless_turn().await?;
            if turn.call.timed_out { Err(Doubt::Late) } else { turn.failure().map_or(Ok(()), |it| Err(it.into())) }
        };
        self.control.prove(Capability::Turn, completes).await?;
        Ok(self.control.can(Capability::Turn).then_some(caller.session))
    }

    async fn list_packages(&mut self, live: &LiveHost) -> Result<(), Diagnostic> {
        let mut packages = std::mem::take(&mut self.control.packages);
        let lists = async {
            if packages.is_empty() {
                packages = live.ask(BundledPackages {}, "list its packages").await?;
            }
            expect(packages.iter().any(InstalledPackage::is_of_host_family), "none of DSH's own packages is listed")
        };
        self.control.prove(Capability::PackageList, lists).await?;
        self.control.packages = packages;
        Ok(())
    }

    /// Notes what the bare host offers and shows, and stops it. `stored` is a session of an earlier boot.
    pub async fn look_around(
        &mut self,
        live: &LiveHost,
        stored: Option<&Conversation>,
        has_browser: bool,
    ) -> Result<(), Diagnostic> {
        let control = &mut self.control;
        if let Some(stored) = stored {
            control.prove(Capability::Sessions, reopens(live, stored)).await?;
        }
        control.default_offer = live.offer(Scope::DefaultPreset).await?.names();
        control.offer = live.offer(Scope::EveryPreset).await?;
        if let Some(failure) = control.offer.failures.iter().find(|failure| failure.preset.is_none()) {
            return Err(Code::InventoryAgentFailed.because("it cannot create an agent").quoting(&failure.error));
        }
        let session = Conversation::new(control.model.clone(), None);
        let turn = match control.can(Capability::Turn) {
            true => Some(live.harmless_turn(&self.bed.model, &self.bed.layout, &session).await?),
            false => None,
        };
        if has_browser && control.has_web() && control.can(Capability::WebAddress) {
            let tour = Itinerary::new(turn.as_ref().map(|_| &session), None);
            let page = browser::browse(self.bed, live, &Browser::default(), tour, &[], Some(MARK)).await?.load;
            if let Some(cause) = page.load_failure() {
                control.unproved.insert(Capability::Page, format!("the web UI {cause}"));
            } else if let Some(cause) = page.unseen_planted_fault(MARK) {
                control.unproved.insert(Capability::PageFaults, cause);
            } else if let Some(kind) = page.unreached() {
                control.unproved.insert(Capability::Tour, format!("the way to the stop `{kind}` was not found"));
            }
            control.page = Some(page);
        }
        control.tree = live.tree().await?;
        control.note_usual(live, turn.as_ref()).await?;
        self.stop(live).await
    }

    pub async fn save_and_stop(&mut self, live: &LiveHost) -> Result<(), Diagnostic> {
        self.control.prove(Capability::Sessions, async { Ok(live.close_sessions().await??) }).await?;
        self.stop(live).await
    }

    async fn stop(&mut self, live: &LiveHost) -> Result<(), Diagnostic> {
        let (_, left) = boot::stop(self.bed, live).await?;
        self.control.leftover_commands.extend(left.processes.into_iter().map(|process| process.command));
        Ok(())
    }
}

async fn reopens(live: &LiveHost, stored: &Conversation) -> Proof {
    live.reopen(stored).await??;
    let absent = Conversation::new(stored.model.clone(), None);
    expect(live.reopen(&absent).await?.is_err(), "a session that does not exist seems to open")
}

async fn upload_empty_bundle(bed: &Testbed) -> Result<Installable, Diagnostic> {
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
    let path = format!("{}/control.tgz", bed.layout.scratch);
    bed.sandbox.agent.upload_from(bytes.as_slice(), &path, UploadMode::File).await?;
    let package = PackageId { name: EMPTY_BUNDLE.to_owned(), version: "1.0.0".to_owned(), declares_bundle: true };
    Ok(Installable { package, spec: path, siblings: Vec::new() })
}

fn succeeded(ran: &Ran, purpose: &str) -> Result<(), Diagnostic> {
    if ran.exit.is_success() {
        return Ok(());
    }
    Err(Code::BootExited
        .because(format!("it cannot {purpose}: {}", messages::command_failure(ran)))
        .with_evidence(&ran.logs))
}

/// With no plugin present, what would be the plugin's fault is the host's.
fn blame_host(problem: Diagnostic, host: &Host) -> Diagnostic {
    let (code, verb) = match (problem.code, problem.code.blame()) {
        (Code::HostUndrivable | Code::InventoryAgentFailed, _) => (Code::HostUndrivable, "cannot be driven"),
        (_, Blame::Plugin(_)) => (Code::HostBootFailed, "fails with no plugin installed"),
        _ => return problem,
    };
    problem.after(format!("DSH {} {verb}: ", host.installed.version)).recoded(code)
}
