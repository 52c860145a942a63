//! Uses a home as its user would, and says whether all its plugins work together. It records nothing.

use std::rc::Rc;

use super::{Booted, Driver};
use crate::dsh::{Capability, Conversation, Dump, DumpRow, Itinerary, LiveHost, Scope, messages};
use crate::lifecycle::checks::boot::BootFailure;
use crate::lifecycle::checks::{self, Attribution, inventory};
use crate::lifecycle::narrowing::{Failure, Step};
use crate::lifecycle::stages::{self, Assembly};
use crate::scenario::Check;
use crate::support::diagnostic::{Code, Diagnostic};

pub struct Examination<'a> {
    /// Starts the names of its logs.
    pub label: &'a str,
    pub plugins: &'a [String],
    /// The last step to take.
    pub last: Step,
    /// The ids of stored sessions to open after the restart.
    pub sessions: &'a [String],
}

#[derive(Default)]
pub struct Examined {
    pub failure: Option<Failure>,
    pub dump: Dump,
    /// Each plugin with its rows.
    pub owners: Attribution,
    /// The plugins whose rows are all turned off.
    pub idle: Vec<String>,
    pub prompt_size: Option<usize>,
    /// The stored sessions that did not open, each with the cause.
    pub unopened: Vec<(String, String)>,
    pub boots: u32,
}

/// What keeps a step from going on.
enum Halt {
    Faults { faults: Vec<Diagnostic>, lacking: Vec<String> },
    Error(Diagnostic),
}

impl From<Diagnostic> for Halt {
    fn from(problem: Diagnostic) -> Self {
        match is_fault(&problem) {
            true => Self::Faults { faults: vec![problem], lacking: Vec::new() },
            false => Self::Error(problem),
        }
    }
}

/// The error is a fault of the machine or of the host.
pub async fn examine(driver: &mut Driver<'_>, asked: &Examination<'_>) -> Result<Examined, Diagnostic> {
    let mut examiner = Examiner { driver, asked, step: Step::Assemble, rows: Vec::new(), seen: Examined::default() };
    let halt = Box::pin(examiner.go()).await.err();
    let Examiner { driver, step, mut seen, .. } = examiner;
    driver.kill().await?;
    match halt {
        Some(Halt::Error(problem)) => return Err(problem),
        Some(Halt::Faults { faults, lacking }) => {
            let named = faults.iter().flat_map(|fault| seen.owners.named_by(fault)).map(str::to_owned).collect();
            seen.failure = faults.into_iter().next().map(|fault| Failure { step, fault, named, lacking });
        }
        None => {}
    }
    Ok(seen)
}

struct Examiner<'e, 'a> {
    driver: &'e mut Driver<'a>,
    asked: &'e Examination<'e>,
    step: Step,
    /// Those that the bare host lacks.
    rows: Vec<DumpRow>,
    seen: Examined,
}

impl Examiner<'_, '_> {
    async fn go(&mut self) -> Result<(), Halt> {
        self.assemble().await?;
        if !self.enter(Step::Boot) {
            return Ok(());
        }
        let live = self.boot("boot").await?;
        if !self.enter(Step::Use) {
            return Ok(());
        }
        let session = self.take_turn(&live).await?;
        self.look_for_late_faults(&live).await?;
        if !self.enter(Step::Page) {
            return Ok(());
        }
        self.tour(&live, session.as_ref()).await?;
        if !self.enter(Step::Restart) || !self.driver.scenario.runs(Check::Restart) {
            return Ok(());
        }
        self.restart(&live, session).await.map_err(|halt| match halt {
            Halt::Faults { faults, lacking } => {
                let faults = faults.into_iter().map(|fault| fault.when("after a restart")).collect();
                Halt::Faults { faults, lacking }
            }
            error => error,
        })
    }

    /// Returns whether the step is to be taken.
    fn enter(&mut self, step: Step) -> bool {
        self.step = step;
        step <= self.asked.last
    }

    async fn assemble(&mut self) -> Result<(), Halt> {
        let driver = &*self.driver;
        let (ran, dump) = stages::assemble::assemble(&driver.bed, &[]).await?;
        self.asked.plugins.iter().for_each(|name| {
            self.seen.owners.add(name, dump.as_ref().map(|dump| dump.rows_of(name, &ran.stdout)).unwrap_or_default());
        });
        let dump = dump.map_err(|cause| checks::install::failed_assembly(&ran, &cause))?;
        driver.bed.replays.bind(&ran.stdout);
        let (facts, criteria) = (Assembly { ran, dump }, driver.criteria());
        require(checks::install::skipped_bundles(&facts, &criteria))?;
        let repeated = checks::install::duplicate_rows(&facts, &criteria).into_iter();
        require(repeated.map(|fault| fault.with_evidence(&facts.ran.logs)))?;
        self.rows = facts.dump.added_to(&driver.control.dump);
        self.seen.dump = facts.dump;
        Ok(())
    }

    async fn boot(&mut self, name: &str) -> Result<Rc<LiveHost>, Halt> {
        self.seen.boots += 1;
        match self.driver.start(&format!("{}-{name}", self.asked.label), Some(&self.rows)).await? {
            Booted::Up { live, .. } => Ok(live),
            Booted::Down(BootFailure { problems: faults, missing_services: mut lacking }) => {
                let imports = faults.iter().map(|fault| messages::missing_import(&fault.details.quoted));
                lacking.extend(imports.collect::<Option<Vec<_>>>().unwrap_or_default());
                Err(Halt::Faults { faults, lacking })
            }
        }
    }

    /// Returns its session, if a turn can be taken on this host.
    async fn take_turn(&mut self, live: &LiveHost) -> Result<Option<Conversation>, Halt> {
        let Driver { bed, control, scenario, .. } = &*self.driver;
        if !scenario.runs(Check::Turn) || !control.can(Capability::Turn) {
            return Ok(None);
        }
        let session = Conversation::new(control.model.clone(), None);
        let turn = live.harmless_turn(&bed.model, &bed.layout, &session).await?;
        self.seen.prompt_size = turn.prompt_size();
        require(checks::exercises::failed_turn(&turn).map(|fault| fault.with_evidence(live.logs())))?;
        Ok(Some(session))
    }

    async fn look_for_late_faults(&mut self, live: &LiveHost) -> Result<(), Halt> {
        let Driver { control, scenario, .. } = &*self.driver;
        let offer = live.offer(Scope::EveryPreset).await?;
        if scenario.runs(Check::Linger) {
            stages::register::linger(live, scenario.timeouts.linger_ms).await?;
        }
        let tree = live.tree().await?;
        self.seen.idle = self.seen.owners.idle_in(&tree);
        let mut faults = checks::boot::inactive_rows(&tree, control, &[]).problems;
        if scenario.runs(Check::Inventory) {
            faults.extend(inventory::unsound_registrations(&tree, &offer, control));
        }
        require(faults.into_iter().map(|fault| fault.with_evidence(live.logs())))
    }

    async fn tour(&mut self, live: &LiveHost, session: Option<&Conversation>) -> Result<(), Halt> {
        let driver = &mut *self.driver;
        let Ok(bare) = checks::browser::working_ui(&driver.control, Check::Browser) else { return Ok(()) };
        let (tour, allow) = (Itinerary::new(session, Some(bare)), &driver.scenario.network.allow);
        let facts = stages::browser::browse(&mut driver.bed, live, &Default::default(), tour, allow, None).await?;
        let evidence = driver.save(&format!("{}-browser", self.asked.label), &facts.load);
        let judgements = checks::browser::page(&facts, &driver.criteria());
        // The pictures that these would name are not kept, since each trial has its own.
        let faults = judgements.into_iter().flat_map(|judgement| judgement.diagnostics);
        require(faults.map(|fault| Diagnostic { evidence: evidence.to_vec(), ..fault }))
    }

    async fn restart(&mut self, live: &LiveHost, session: Option<Conversation>) -> Result<(), Halt> {
        let has_sessions = self.driver.control.can(Capability::Sessions);
        if has_sessions {
            live.close_sessions().await?.map_err(|cause| checks::boot::unsaved_session(&cause))?;
        }
        // A host that is slow to stop still works for its user.
        self.driver.stop().await?;
        let live = self.boot("restart").await?;
        if !has_sessions {
            return Ok(());
        }
        require(checks::boot::unreadable_sessions(&stages::boot::reopen(&live, session.as_slice()).await?))?;
        for id in self.asked.sessions {
            let stored = Conversation { session: id.clone(), model: self.driver.control.model.clone(), preset: None };
            self.seen.unopened.extend(live.reopen(&stored).await?.err().map(|cause| (id.clone(), cause)));
        }
        Ok(())
    }
}

/// Whether something in the home has caused it.
fn is_fault(problem: &Diagnostic) -> bool {
    problem.is_error() && (problem.blames_plugin() || matches!(problem.code, Code::TurnUnreachable | Code::ProbeFailed))
}

fn require(problems: impl IntoIterator<Item = Diagnostic>) -> Result<(), Halt> {
    let faults: Vec<_> = problems.into_iter().filter(is_fault).collect();
    if faults.is_empty() { Ok(()) } else { Err(Halt::Faults { faults, lacking: Vec::new() }) }
}
