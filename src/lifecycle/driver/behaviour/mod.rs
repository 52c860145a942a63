//! The scenario's `tests`. Each runs in a sandbox of its own, on a copy of the home as it was before its first boot.

mod steps;

use futures_util::StreamExt;
use tokio::time::Instant;

use self::steps::Steps;
use super::branch::PATIENCE;
use super::{Driver, agent_killed, prepare};
use crate::dsh::{Capability, Habit, WEB_PROFILE};
use crate::lifecycle::checks::habits::{caused_by, may_cause};
use crate::lifecycle::checks::{self, Judgement};
use crate::lifecycle::scheduler::side_by_side;
use crate::lifecycle::stages::copy::SavedHome;
use crate::lifecycle::stages::{self, Registrations};
use crate::plugin::ScriptCounts;
use crate::report::{Event, StageStatus, TestLog, TestResult};
use crate::scenario::{Action, Check, Scenario, Test};
use crate::support::diagnostic::{Blame, Code, Diagnostic, TopicKind};
use crate::support::text::counted;

/// What every test starts from.
pub struct TestOrigin {
    pub home: SavedHome,
    /// The output of `--dump-config`.
    pub config: String,
}

/// One test, with all that it needs to run.
#[derive(Clone, Copy)]
struct TestRun<'a> {
    driver: &'a Driver<'a>,
    origin: &'a TestOrigin,
    seen: &'a Registrations,
    index: usize,
    test: &'a Test,
}

/// All that came of one test. Nothing of it is recorded yet.
#[derive(Default)]
struct Tested {
    problems: Vec<Diagnostic>,
    log: TestLog,
    screenshot: Option<Vec<u8>>,
    /// Of each tool and command that was called.
    outcomes: Vec<(String, Result<(), String>)>,
    counts: Vec<ScriptCounts>,
    duration_ms: u64,
}

/// Each test as the report has it until it has run.
pub fn unrun(scenario: &Scenario) -> Vec<TestResult> {
    let result = |test: &Test| TestResult {
        name: test.name.clone(),
        status: StageStatus::Skipped,
        duration_ms: 0,
        summary: exclusion(scenario, test).unwrap_or("the run did not get as far").to_owned(),
        log: None,
    };
    scenario.tests.iter().map(result).collect()
}

pub fn exclusion(scenario: &Scenario, test: &Test) -> Option<&'static str> {
    match test {
        _ if !scenario.runs(Check::Tests) => Some("the tests are turned off"),
        _ if test.is_left_out => Some("left out by --test"),
        _ if test.uses_page() && !scenario.runs(Check::Browser) => Some("the browser check is turned off"),
        _ => None,
    }
}

/// Returns the counts of the lines that ran.
pub async fn run_all(driver: &mut Driver<'_>, seen: &Registrations) -> Result<Vec<ScriptCounts>, Diagnostic> {
    let Some(origin) = driver.test_origin.take() else { return Ok(Vec::new()) };
    let (scenario, log) = (driver.scenario, driver.log);
    let mut chosen: Vec<_> =
        scenario.tests.iter().enumerate().filter(|(_, it)| exclusion(scenario, it).is_none()).collect();
    log.announce(&format!("running {}", counted(chosen.len(), "test")));
    // The slowest come first. Hosts that are not confined would take each other's ports.
    chosen.sort_by_key(|(_, test)| !test.uses_page());
    let jobs = if driver.bed.sandbox.abilities.confines { driver.branch_jobs } else { 1 };
    let runs: Vec<_> =
        chosen.into_iter().map(|(index, test)| TestRun { driver, origin: &origin, seen, index, test }).collect();
    let work =
        |run| async move { Ok::<_, Diagnostic>((run, Box::pin(TestRun::run(run, run.driver.habits, "")).await?)) };
    let results: Vec<_> = side_by_side(runs.iter(), jobs, work).collect().await;
    let mut results = results.into_iter().collect::<Result<Vec<_>, _>>()?;
    results.sort_by_key(|(run, _)| run.index);

    let first_failed = results.iter_mut().find_map(|(run, tested)| Some((*run, tested.problems.first_mut()?)));
    if let Some((run, error)) =
        first_failed.filter(|(_, error)| may_cause(error) && scenario.timeouts.overall_ms.is_none())
        && let Some(habit) = Box::pin(run.habit_behind(error.code)).await?
    {
        caused_by(error, habit);
    }
    let results: Vec<_> = results.into_iter().map(|(run, tested)| (run.index, tested)).collect();
    let mut counts = Vec::new();
    for (index, mut tested) in results {
        counts.append(&mut tested.counts);
        record(driver, index, tested);
    }
    Ok(counts)
}

impl TestRun<'_> {
    /// `label` goes into the names of its logs.
    async fn run(&self, habits: &[Habit], label: &str) -> Result<Tested, Diagnostic> {
        let (Self { driver, origin, seen, index, test }, start) = (*self, Instant::now());
        let Driver { controls, host, gateway, log, scenario, attachments, .. } = driver;
        let mut tested =
            Tested { log: TestLog::unstarted(test), problems: obstacles(driver, test), ..Tested::default() };
        if !tested.problems.is_empty() {
            return Ok(tested);
        }
        let sandbox = controls.hosts.open(host, gateway, log.evidence).await?;
        let mut bed = prepare::testbed(sandbox, host, &driver.bed.profile, scenario, attachments, habits).await?;
        bed.enter(driver.bed.stage());
        bed.timeouts.boot_ms *= PATIENCE;
        bed.log_prefix = format!("test-{:02}-{label}", index + 1);
        bed.layout.traced.clone_from(&driver.bed.layout.traced);
        bed.replays.bind(&origin.config);
        attachments.mocks(scenario, Some(index)).into_iter().for_each(|mocks| bed.sandbox.traffic.mock(mocks));
        let work = async {
            origin.home.restore(&bed).await?;
            stages::steps::seed_files(&bed, test).await.map_err(|it| it.at_key(format!("tests[{index}].files")))?;
            Steps::new(driver, &bed, seen, &mut tested).take_all(index, test).await
        };
        let done = work.await.map_err(|problem| if bed.sandbox.agent.is_gone() { agent_killed() } else { problem });
        match bed.sandbox.close_after(done).await {
            Err(problem) if is_of_the_test(&problem) => tested.problems.push(problem),
            done => done?,
        }
        Ok(Tested { duration_ms: start.elapsed().as_millis() as u64, ..tested })
    }

    /// The habit without which it passes, and with which alone it fails in this way.
    async fn habit_behind(&self, code: Code) -> Result<Option<Habit>, Diagnostic> {
        let first_code = async |habits: &[Habit]| {
            Ok::<_, Diagnostic>(self.run(habits, "again-").await?.problems.first().map(|problem| problem.code))
        };
        if first_code(&[]).await?.is_some() {
            return Ok(None);
        }
        for habit in self.driver.habits {
            // A test that fails at random would give these results too, so the plain run must pass twice.
            if first_code(&[*habit]).await? == Some(code) {
                return Ok(first_code(&[]).await?.is_none().then_some(*habit));
            }
        }
        Ok(None)
    }
}

/// Any other problem, such as a fault of the machine, ends the stage.
fn is_of_the_test(problem: &Diagnostic) -> bool {
    matches!(problem.code.blame(), Blame::Plugin(_) | Blame::Unsupported)
}

/// Why the test cannot run on this host.
fn obstacles(driver: &Driver<'_>, test: &Test) -> Vec<Diagnostic> {
    let needs = test.steps.iter().flat_map(|step| match step.action().1 {
        Action::Call(call) if call.tool.is_none() => &[Capability::CommandCall][..],
        Action::Call(_) | Action::Say(_) => &[Capability::ToolList, Capability::Turn, Capability::Approval],
        Action::Request(_) => &[Capability::WebAddress],
        Action::Restart => &[Capability::Sessions],
        Action::Page(_) => &[Capability::Tour],
        Action::File(_) => &[],
    });
    let mut needs: Vec<_> = needs.copied().collect();
    needs.sort();
    needs.dedup();
    let no_server = (test.uses_web() && driver.bed.profile != WEB_PROFILE && !driver.control.provides("webServer"))
        .then(|| {
            let cause = format!("the profile {} has no web server", driver.bed.profile);
            Code::BrowserNoUi.because(cause).with_fix("use the web profile")
        });
    let no_ui = || checks::browser::working_ui(&driver.control, Check::Browser).err().filter(|_| test.uses_page());
    no_server.or_else(no_ui).map_or_else(|| driver.control.unproved.problems("a step", &needs), |problem| vec![problem])
}

fn record(driver: &mut Driver<'_>, index: usize, tested: Tested) {
    let (log, Tested { problems, log: test_log, screenshot, outcomes, duration_ms, .. }) = (driver.log, tested);
    let (name, file) = (&test_log.name, format!("test-{:02}", index + 1));
    let [path] = driver.save(&file, &test_log);
    let picture =
        screenshot.map(|it| log.evidence.save_bytes(&format!("{}-{file}.png", driver.bed.stage().as_str()), &it));
    let status = match problems.first().map(|problem| problem.code.blame()) {
        None => StageStatus::Passed,
        Some(Blame::Unsupported) => StageStatus::Unsupported,
        Some(_) => StageStatus::Failed,
    };
    let summary = log.evidence.clean(problems.first().map_or("", Diagnostic::headline));
    let problems = problems.into_iter().map(|mut problem| {
        problem.details.scenario_key.get_or_insert(format!("tests[{index}].name"));
        let problem = problem.with_evidence([&path].into_iter().chain(&picture)).about(TopicKind::Test, name);
        problem.when(&format!("in the test \"{name}\""))
    });
    log.record(Judgement::new(format!("test.{name}"), "each step does as expected", problems));
    outcomes.into_iter().for_each(|(name, outcome)| driver.note_call(&name, outcome));

    let result = TestResult { name: log.evidence.clean(name), status, duration_ms, summary, log: Some(path) };
    log.identity().environment.tests.get_mut(index).into_iter().for_each(|known| known.clone_from(&result));
    log.emit(Event::TestEnded(result));
}
