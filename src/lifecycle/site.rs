//! The sandbox of one attempt, with all that has been seen in it so far.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use tokio::sync::Mutex;

use super::Request;
use super::replays::Replays;
use crate::contract::Tool;
use crate::finding::{Code, Problem};
use crate::host::{Control, Conversation, Layout, LiveHost, ScriptedModel};
use crate::observe::{Activity, Files, Resources, Writer};
use crate::report::StageId;
use crate::scenario::Requirement;
use crate::workbench::Workbench;

pub struct Site {
    pub bench: Workbench,
    pub layout: Layout,
    pub model: ScriptedModel,
    pub replays: Replays,
    /// The plugin's, as last registered.
    pub tools: RefCell<Vec<Tool>>,
    /// Of the profile in use.
    pub control: RefCell<Rc<Control>>,
    /// The name of the package that has been installed.
    pub plugin: RefCell<Option<String>>,
    pub live: RefCell<Option<Rc<LiveHost>>>,
    pub files: Mutex<Files>,
    /// What was still running after each orderly stop of the host.
    pub leftovers: RefCell<Vec<Activity>>,
    /// Sessions that must open again.
    pub conversations: RefCell<Vec<Conversation>>,
    /// The stages in which something tried a bare address, and how often.
    pub bare_attempts: RefCell<Vec<(StageId, u64)>>,
    pub has_run_plugin_code: Cell<bool>,
    has_booted: Cell<bool>,
    watches_files: bool,
    stage: Cell<StageId>,
    resources: RefCell<Resources>,
    is_abandoned: Cell<bool>,
}

impl Site {
    pub async fn furnish(
        bench: Workbench,
        installation: &str,
        control: Rc<Control>,
        request: &Request,
    ) -> Result<Self, Problem> {
        Layout::new(&bench, installation).create(&bench).await?;
        Self::open(bench, installation, control, request).await
    }

    /// Goes on in another sandbox, with this one's files and all that has been seen in it.
    pub async fn move_to(
        &self,
        bench: Workbench,
        installation: &str,
        control: Rc<Control>,
        request: &Request,
    ) -> Result<Self, Problem> {
        bench.copy_files_from(&self.bench).await?;
        bench.traffic.inherit(&self.bench.traffic);
        let next = Self::open(bench, installation, control, request).await?;
        next.enter(self.stage());
        Ok(Self {
            plugin: self.plugin.clone(),
            files: Mutex::new(std::mem::take(&mut *self.files.lock().await)),
            leftovers: self.leftovers.clone(),
            conversations: self.conversations.clone(),
            bare_attempts: self.bare_attempts.clone(),
            has_run_plugin_code: self.has_run_plugin_code.clone(),
            has_booted: self.has_booted.clone(),
            ..next
        })
    }

    async fn open(
        bench: Workbench,
        installation: &str,
        control: Rc<Control>,
        request: &Request,
    ) -> Result<Self, Problem> {
        let (scenario, mut layout) = (&request.scenario, Layout::new(&bench, installation));
        let replays = Replays::start(&bench, scenario, &request.attachments).await?;
        let model = ScriptedModel::start(&bench, &mut layout).await?;
        for (name, value) in &scenario.env {
            layout.set_env(name, value);
        }
        if scenario.observers.canary != Requirement::Off {
            layout.set_env("DSH_TESTKIT_CANARY", bench.evidence.canary().value());
        }
        bench.traffic.allow(&scenario.network.allow);
        Ok(Self {
            bench,
            layout,
            model,
            replays,
            tools: RefCell::default(),
            control: RefCell::new(control),
            plugin: RefCell::default(),
            live: RefCell::default(),
            files: Mutex::default(),
            leftovers: RefCell::default(),
            conversations: RefCell::default(),
            bare_attempts: RefCell::default(),
            has_run_plugin_code: Cell::new(false),
            has_booted: Cell::new(false),
            watches_files: [scenario.observers.filesystem, scenario.observers.canary] != [Requirement::Off; 2],
            stage: Cell::new(StageId::InstallDsh),
            resources: RefCell::default(),
            is_abandoned: Cell::new(false),
        })
    }

    pub fn enter(&self, stage: StageId) {
        self.stage.set(stage);
        self.bench.traffic.enter(stage);
    }

    pub fn stage(&self) -> StageId {
        self.stage.get()
    }

    /// Keeps a host that has booted, so that it is stopped whatever happens next.
    pub fn adopt(&self, live: LiveHost) -> Rc<LiveHost> {
        self.has_booted.set(self.has_booted.get() || self.stage() == StageId::Boot);
        Rc::clone(self.live.borrow_mut().insert(Rc::new(live)))
    }

    pub fn has_booted(&self) -> bool {
        self.has_booted.get()
    }

    /// From now on nothing is asked of the sandbox but to go away.
    pub fn abandon(&self) {
        self.is_abandoned.set(true);
    }

    pub fn is_abandoned(&self) -> bool {
        self.is_abandoned.get()
    }

    pub async fn scan(&self, writer: Writer) -> Result<(), Problem> {
        if !self.watches_files {
            return Ok(());
        }
        let mut watch = self.layout.watch(&self.control.borrow().profile, self.plugin.borrow().as_deref());
        watch.needles = self.bench.evidence.canary().needles().into_iter().map(|(_, needle)| needle).collect();
        self.files.lock().await.update(self.bench.agent(), &watch, self.stage(), writer).await
    }

    /// The limits that were reached since the last look. Attempts on bare addresses are noted if `are_plugins`.
    pub async fn count(&self, are_plugins: bool) -> Result<Vec<Problem>, Problem> {
        let now = Resources::observe(&self.bench.sandbox).await?;
        let before = self.resources.replace(now.clone());
        if are_plugins && now.unroutable > before.unroutable {
            self.bare_attempts.borrow_mut().push((self.stage(), now.unroutable - before.unroutable));
        }
        Ok(now.exhausted_since(&before))
    }

    /// What the sandbox itself shows of why a stage went as it did.
    pub async fn look_after_stage(&self, has_failed: bool) -> Vec<Problem> {
        let look = async {
            let is_run_time = self.stage() > StageId::InstallPlugin;
            let exhausted = self.count(is_run_time).await?;
            if is_run_time || has_failed {
                self.scan(Writer::Host).await?;
            }
            Ok::<_, Problem>(exhausted)
        };
        match look.await {
            Ok(exhausted) => {
                // With no room left, whatever came next would fail for the same reason.
                self.is_abandoned.set(self.is_abandoned() || !exhausted.is_empty());
                exhausted
            }
            Err(problem) => {
                self.abandon();
                vec![self.explain_loss(problem).await]
            }
        }
    }

    async fn explain_loss(&self, problem: Problem) -> Problem {
        if !self.bench.agent().is_gone() {
            return problem;
        }
        match self.bench.sandbox.outside_failure().await {
            Some(failure) => failure,
            None if self.has_run_plugin_code.get() => Code::SandboxAgentKilled
                .because("the sandbox's agent was killed or stopped while plugin code was running"),
            None => problem,
        }
    }
}
