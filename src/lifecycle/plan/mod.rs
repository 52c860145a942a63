//! Turns options and a scenario file into a plan, refusing bad input before anything starts.

mod attachments;
mod given;
mod rehearsal;
mod reproduction;
pub mod selection;

use std::cell::RefCell;
use std::path::Path;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;
use std::time::SystemTime;

pub use self::attachments::Attachments;
use self::given::{Given, Written};
pub use self::given::{local_inputs, test_names};
pub use self::rehearsal::Rehearsal;
pub use self::selection::{check_case, no_such_test};
use super::builds::Builds;
use super::watched::Reached;
use super::{Options, Purpose};
use crate::dsh::Habit;
use crate::gateway::{Gateway, Settings};
use crate::lifecycle::inputs::{Input, Inputs};
use crate::plugin::Source;
use crate::report::StageId;
use crate::report::evidence::RunDir;
use crate::sandbox::{Abilities, Backend, Runner};
use crate::scenario::{Check, Dsh, Scenario, ScenarioFile, Suite};
use crate::support::diagnostic::Diagnostic;
use crate::support::process::Env;

const FULL_SUITE_ATTEMPTS: u32 = 5;
/// How long a failed proof is believed. A host does not change, but the machine may have been at fault.
const FAILED_PROOF_LIFETIME: Duration = Duration::from_secs(3600);

pub struct Plan {
    pub options: Options,
    pub env: Env,
    pub run_id: String,
    /// With the options applied.
    pub scenario: Scenario,
    pub file: Option<ScenarioFile>,
    /// Scenarios that a run would find by itself, and that this one does not read.
    pub unread_scenarios: Vec<PathBuf>,
    pub inputs: Inputs,
    pub attachments: Attachments,
    /// If there is one, the subject is a user's profile, and the companions are what is added to it or updated.
    pub rehearsal: Option<Rehearsal>,
    /// On each host.
    pub attempts: u32,
    /// The last stage to run.
    pub case: Option<StageId>,
    pub runner: Runner,
    /// Why the embedded sandbox stands in for Docker, when the user named no runner.
    pub runner_reason: Option<String>,
    pub backend: Rc<dyn Backend>,
    /// `None` if each attempt builds the plugin for itself. The plans of one command share it.
    pub builds: Option<Rc<Builds>>,
    /// Under `--watch`, where the run leaves what a later preview needs.
    pub reached: Option<Rc<RefCell<Reached>>>,
    /// In bytes.
    pub cache_limit: u64,
    /// Where the plugin's own `.npmrc` would be.
    pub project_dir: Option<PathBuf>,
    /// Absolute.
    pub output: PathBuf,
    /// A cached control in which a proof failed is measured again if it is older than this.
    pub failed_proofs_since: SystemTime,
}

impl Plan {
    pub fn new(options: Options, env: Env) -> Result<Self, Diagnostic> {
        Self::with_subject(options, env, None)
    }

    /// `subject` takes the place of the source that the options name, for a caller that has opened it already.
    pub fn with_subject(options: Options, env: Env, subject: Option<Input>) -> Result<Self, Diagnostic> {
        let (runner, runner_reason) = Runner::choose(options.runner, &env);
        let options = Options { runner: Some(runner), ..options };
        let (backend, cache_limit) = (options.backend(&env)?, crate::support::cache::limit(&env)?);
        if !backend.abilities().confines && !options.unsafe_local {
            let cause = format!("--runner {runner} runs the plugin as you, with no sandbox");
            return Err(Diagnostic::input(cause, "add --unsafe-local if you trust the plugin"));
        }
        let given = Given::read(&options)?;
        let (attempts, case) = match options.purpose {
            Purpose::Bridge(_) => (1, Some(StageId::Exercise)),
            _ => (attempts(options.repeat, given.scenario.suite)?, options.case),
        };
        check_combination(&options, &given.scenario, attempts, backend.abilities())?;

        let run_id = new_run_id();
        let output = given
            .cwd
            .join(options.output.clone().unwrap_or_else(|| Path::new(".dsh-testkit").join("runs").join(&run_id)));
        RunDir::check(&output)?;

        let open = |written: Written<'_>, include: &[String]| {
            let (source, text) = (given.parse(&written)?, written.text);
            if source.is_mutable() && !options.allow_mutable_source {
                return Err(Diagnostic::input(format!("{text} {}", Source::MUTABLE), Source::PIN_IT));
            }
            if options.offline && source.is_remote_git() {
                return Err(Diagnostic::input(
                    format!("{text} cannot be fetched under --offline"),
                    "test a clone of it",
                ));
            }
            Input::new(text.to_owned(), source, std::slice::from_ref(&output), include)
        };
        let inputs = Inputs {
            subject: subject.map_or_else(|| open(given.subject(), &given.scenario.subject.include_ignored), Ok)?,
            previous: given.previous().map(|written| open(written, &[])).transpose()?,
            companions: given.companions().map(|written| open(written, &[])).collect::<Result<_, _>>()?,
        };
        let attachments = given.attachments()?;

        let Given { cwd, file, unread_scenarios, mut scenario, .. } = given;
        selection::complete_skips(&mut scenario, backend.abilities().confines || options.unsafe_calls);
        if file.is_none() {
            scenario.subject.source.clone_from(&inputs.subject.text);
            scenario.name.clone_from(inputs.subject.manifest().map_or(&inputs.subject.text, |manifest| &manifest.name));
        }
        // The full suite is there to find a build that is flaky, and a shell shows the build's own folder.
        let builds_afresh = scenario.suite == Suite::Full || matches!(options.purpose, Purpose::Debug(_));
        let lasting = (!options.no_cache).then(|| crate::support::cache::root(&env));
        Ok(Self {
            reached: None,
            rehearsal: None,
            builds: (!builds_afresh).then(|| Rc::new(Builds::new(lasting))),
            project_dir: (!options.anonymous).then(|| inputs.subject.project_root().unwrap_or(cwd)),
            failed_proofs_since: SystemTime::now().checked_sub(FAILED_PROOF_LIFETIME).unwrap_or(SystemTime::UNIX_EPOCH),
            options,
            env,
            run_id,
            scenario,
            file,
            unread_scenarios,
            inputs,
            attachments,
            attempts,
            case,
            runner,
            runner_reason,
            backend,
            cache_limit,
            output,
        })
    }

    /// Between them they pack each plugin once, even if nothing may be kept for later.
    pub fn several(runs: Vec<Options>, env: &Env) -> Result<Vec<Self>, Diagnostic> {
        let mut plans =
            runs.into_iter().map(|options| Self::new(options, env.clone())).collect::<Result<Vec<_>, _>>()?;
        let mut all = plans.iter_mut().filter_map(|plan| plan.builds.as_mut());
        if let Some(first) = all.next() {
            all.for_each(|builds| builds.clone_from(first));
        }
        Ok(plans)
    }

    /// If the user named none, the run chooses one for the plugin.
    pub fn names_host(&self) -> bool {
        self.file.is_some() || !self.options.dsh.is_empty()
    }

    pub fn is_matrix(&self) -> bool {
        !self.scenario.more_hosts.is_empty()
    }

    pub fn habits(&self) -> &[Habit] {
        self.rehearsal.as_ref().map_or(Habit::ALL, |rehearsal| &rehearsal.habits)
    }

    pub fn cache_dir(&self) -> PathBuf {
        crate::support::cache::root(&self.env)
    }

    /// Serves the plugin's packages, with its project's registry settings.
    pub fn gateway(&self) -> Gateway {
        Gateway::new(Settings {
            cache_dir: self.cache_dir(),
            offline: self.options.offline,
            allow_private: self.options.allow_private_hosts,
            anonymous: self.options.anonymous,
            project_dir: self.project_dir.clone(),
            env: self.env.clone(),
        })
    }

    /// The files and folders that the run reads, besides the scenario and the plugin's own folder.
    pub fn other_local_inputs(&self) -> Vec<PathBuf> {
        let is_subject = |input: &Input| std::ptr::eq(input, &self.inputs.subject);
        let sources = self.inputs.all().filter_map(|input| match &input.source {
            Source::Directory(path) if !is_subject(input) => dunce::canonicalize(path).ok(),
            Source::Tarball(path) => Some(path.clone()),
            _ => None,
        });
        let attached = |file: &ScenarioFile| {
            Vec::from_iter(self.scenario.attachments().map(|(key, path)| file.folder_of(key).join(path)))
        };
        sources.chain(self.file.iter().flat_map(attached)).collect()
    }

    /// A command that repeats the run, with `--dsh` for each of these hosts.
    pub fn reproduction(&self, hosts: &[Dsh]) -> String {
        reproduction::reproduction(self, hosts)
    }
}

pub fn new_run_id() -> String {
    format!("{}-{:08x}", chrono::Utc::now().format("%Y%m%dT%H%M%SZ"), fastrand::u32(..))
}

fn check_combination(
    options: &Options,
    scenario: &Scenario,
    attempts: u32,
    abilities: Abilities,
) -> Result<(), Diagnostic> {
    let wants_shell = matches!(options.purpose, Purpose::Debug(_));
    let upgrades = scenario.upgrade_host_from.is_some();
    let last = if selection::has_update(scenario) { StageId::Update } else { StageId::Exercise };
    let stops_early = selection::exclusion(scenario, options.case, last).is_some();
    if !options.tests.is_empty() && scenario.chosen_tests().next().is_none() {
        return Err(no_such_test(&options.tests, &Vec::from_iter(scenario.tests.iter().map(|it| it.name.clone()))));
    }
    let conflicts = [
        (
            stops_early && (options.coverage || !options.tests.is_empty()),
            "this run ends before the plugin is used, so --test and --coverage would do nothing",
            "leave them out, or leave out --case",
        ),
        (
            !options.tests.is_empty() && !scenario.runs(Check::Tests),
            "--test names tests, and they are turned off",
            "remove `tests` from --skip and from the scenario's `skip`",
        ),
        (
            wants_shell && (!abilities.has_shell || attempts > 1),
            "--shell-on-failure needs one attempt in the Docker runner",
            "start Docker, leave out --runner and --repeat, and pass --suite quick",
        ),
        (wants_shell && !scenario.more_hosts.is_empty(), "--shell-on-failure needs one host", "pass --dsh once"),
        // Unconfined, the old host stays in sight. The home's links would lead there, and hide what the new host lacks.
        (
            upgrades && !abilities.confines,
            "a host upgrade needs a sandbox",
            "leave out --runner local, or else --upgrade-host-from and the scenario's upgradeHostFrom",
        ),
    ];
    if let Some((_, cause, fix)) = conflicts.into_iter().find(|(holds, ..)| *holds) {
        return Err(Diagnostic::input(cause, fix));
    }
    let fix = "choose another stage, or give the scenario what that one needs (--update-from for update)";
    options.case.map_or(Ok(()), |case| check_case(scenario, case)).map_err(|cause| Diagnostic::input(cause, fix))
}

fn attempts(repeat: Option<u32>, suite: Suite) -> Result<u32, Diagnostic> {
    match (repeat, suite) {
        (Some(count @ ..FULL_SUITE_ATTEMPTS), Suite::Full) => Err(Diagnostic::input(
            format!("the full suite is {FULL_SUITE_ATTEMPTS} attempts or more, not {count}"),
            "raise --repeat, or pass --suite quick",
        )),
        (Some(count), _) => Ok(count),
        (None, Suite::Full) => Ok(FULL_SUITE_ATTEMPTS),
        (None, Suite::Quick) => Ok(1),
    }
}
