//! Turns flags and a scenario file into a request, refusing bad input before anything starts.

mod given;
mod reproduction;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf, absolute};

pub use self::given::local_inputs;
use self::given::{Given, Written};
use self::reproduction::reproduction;
use super::Refusal;
use super::args::{Arguments, RunnerKind};
use crate::evidence::RunDir;
use crate::lifecycle::{HostChoice, Input, Request, check_case};
use crate::scenario::{Dsh, Scenario, Suite};
use crate::subject::{Source, SubjectError, SubjectErrorKind};

const FULL_SUITE_ATTEMPTS: u32 = 5;

pub fn build(arguments: &Arguments, env: BTreeMap<String, String>) -> Result<Request, Refusal> {
    let is_local = arguments.runner == RunnerKind::Local;
    if is_local && !arguments.unsafe_local {
        return Err(Refusal::input(
            "--runner local runs the plugin as you, with no sandbox",
            "add --unsafe-local if you trust the plugin",
        ));
    }
    let given = Given::read(arguments)?;
    let Given { cwd, scenario, .. } = &given;
    let attempts = attempts(arguments.repeat, scenario.suite)?;
    if arguments.shell_on_failure && (is_local || attempts > 1) {
        return Err(Refusal::input(
            "--shell-on-failure needs one attempt in the Docker runner",
            "leave out --runner and --repeat, and pass --suite quick",
        ));
    }
    check_hosts(arguments, scenario)?;
    if let Some(case) = arguments.case {
        check_case(scenario, case).map_err(|cause| {
            Refusal::input(
                cause,
                "choose another stage, or give the scenario what that one needs (--update-from for update)",
            )
        })?;
    }

    let run_id = Request::new_id();
    let output = cwd.join(arguments.output.clone().unwrap_or_else(|| Path::new(".dsh-testkit/runs").join(&run_id)));
    RunDir::check(&output).map_err(Refusal::invalid)?;

    let open = |written: Written<'_>| -> Result<Input, Refusal> {
        let (source, text) = (given.parse(&written)?, written.text);
        if source.is_mutable() && !arguments.allow_mutable_source {
            return Err(Refusal::input(format!("{text} {}", Source::MUTABLE), Source::PIN_IT));
        }
        if arguments.offline && source.is_remote_git() {
            return Err(Refusal::input(format!("{text} cannot be fetched under --offline"), "test a clone of it"));
        }
        Ok(Input::new(text.to_owned(), source, std::slice::from_ref(&output))?)
    };
    let subject = open(given.subject())?;
    let previous = given.previous().map(open).transpose()?;
    let companions = given.companions().map(open).collect::<Result<Vec<_>, _>>()?;

    let attachments = given.attachments()?.into();

    let Given { cwd, file, scenario, .. } = given;
    let name =
        subject.manifest().filter(|_| file.is_none()).map_or(scenario.name.clone(), |manifest| manifest.name.clone());
    let repeat_on =
        |hosts: &[Dsh]| reproduction(arguments, hosts, file.as_deref(), &subject, previous.as_ref(), &companions);
    let cells = scenario.hosts().filter(|_| !scenario.more_hosts.is_empty());
    Ok(Request {
        reproduction: repeat_on(&arguments.dsh),
        cells: cells.map(|host| (host.clone(), repeat_on(std::slice::from_ref(host)))).collect(),
        project_dir: Some(subject.project_root().unwrap_or(cwd)),
        scenario: Scenario { name, ..scenario },
        host: if file.is_none() && arguments.dsh.is_empty() { HostChoice::Open } else { HostChoice::Made },
        failed_proofs_since: Request::an_hour_ago(),
        case: arguments.case,
        jobs: arguments.jobs.map(usize::from),
        strict: arguments.strict,
        visitor: arguments.shell_on_failure.then_some(super::shell::visit),
        guest: None,
        base_image: arguments.base_image.clone(),
        memory_mib: arguments.memory,
        offline: arguments.offline,
        allow_private_hosts: arguments.allow_private_hosts,
        anonymous: false,
        cache_dir: cache_dir(&env),
        run_id,
        subject,
        previous,
        companions,
        attachments,
        attempts,
        is_local,
        output,
        env,
    })
}

fn check_hosts(arguments: &Arguments, scenario: &Scenario) -> Result<(), Refusal> {
    if arguments.shell_on_failure && !scenario.more_hosts.is_empty() {
        return Err(Refusal::input("--shell-on-failure needs one host", "pass --dsh once"));
    }
    // Local hosts lie side by side, so the home's links would still lead to the old one, and hide what the new one lacks.
    if arguments.runner == RunnerKind::Local && scenario.upgrade_host_from.is_some() {
        return Err(Refusal::input(
            "a host upgrade needs the Docker runner",
            "leave out --runner local, or else --upgrade-host-from and the scenario's upgradeHostFrom",
        ));
    }
    // The control of an upgrade is measured with no plugin, so a companion that broke in it would be blamed on this one.
    if scenario.upgrade_host_from.is_some() && !scenario.with.is_empty() {
        return Err(Refusal::input(
            "a host upgrade cannot be tested with companions",
            "make two runs: one with --upgrade-host-from (upgradeHostFrom), and one with --with (with)",
        ));
    }
    Ok(())
}

fn attempts(repeat: Option<u32>, suite: Suite) -> Result<u32, Refusal> {
    match (repeat, suite) {
        (Some(count @ ..FULL_SUITE_ATTEMPTS), Suite::Full) => Err(Refusal::input(
            format!("the full suite is {FULL_SUITE_ATTEMPTS} attempts or more, not {count}"),
            "raise --repeat, or pass --suite quick",
        )),
        (Some(count), _) => Ok(count),
        (None, Suite::Full) => Ok(FULL_SUITE_ATTEMPTS),
        (None, Suite::Quick) => Ok(1),
    }
}

pub fn cache_dir(env: &BTreeMap<String, String>) -> PathBuf {
    let chosen = env.get("DSH_TEST_CACHE_DIR").filter(|path| !path.is_empty()).and_then(|path| absolute(path).ok());
    chosen.unwrap_or_else(|| dirs::cache_dir().unwrap_or_else(std::env::temp_dir).join("dsh-test"))
}

impl From<SubjectError> for Refusal {
    fn from(error: SubjectError) -> Self {
        let text = format!("{}\nfix: {}", error.cause, error.fix);
        match error.kind {
            SubjectErrorKind::Input => Self::invalid(text),
            SubjectErrorKind::Machine => Self::machine(text),
        }
    }
}
