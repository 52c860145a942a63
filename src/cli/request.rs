//! Turns flags and a scenario file into a request, refusing bad input before anything starts.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf, absolute};

use super::Refusal;
use super::args::{Arguments, DEFAULT_BASE_IMAGE, DEFAULT_MEMORY_MIB, RunnerKind};
use crate::evidence::RunDir;
use crate::lifecycle::{Input, Request, check_case};
use crate::render::shell_command;
use crate::scenario::{self, Dsh, FILE_NAME, Scenario, Suite};
use crate::subject::{Source, SubjectError, SubjectErrorKind};

const FULL_SUITE_ATTEMPTS: u32 = 5;

pub fn build(arguments: &Arguments, env: BTreeMap<String, String>) -> Result<Request, Refusal> {
    let cwd = working_directory()?;
    let is_local = arguments.runner == RunnerKind::Local;
    if is_local && !arguments.unsafe_local {
        return Err(Refusal::input(
            "--runner local runs the plugin as you, with no sandbox",
            "add --unsafe-local if you trust the plugin",
        ));
    }
    let flagged = arguments.source.as_ref().map(|text| Source::parse(text, &cwd)).transpose()?;
    let file = scenario_file(arguments, &cwd, flagged.as_ref());
    let scenario = apply_flags(arguments, file.as_deref())?;
    let attempts = attempts(arguments.repeat, scenario.suite)?;
    if arguments.shell_on_failure && (is_local || attempts > 1) {
        return Err(Refusal::input(
            "--shell-on-failure needs one attempt in the Docker runner",
            "leave out --runner and --repeat, and pass --suite quick",
        ));
    }
    check_hosts(arguments, &scenario)?;
    if let Some(case) = arguments.case {
        check_case(&scenario, case).map_err(|cause| {
            Refusal::input(
                cause,
                "choose another stage, or give the scenario what that one needs (--update-from for update)",
            )
        })?;
    }

    let run_id = format!("{}-{:08x}", chrono::Utc::now().format("%Y%m%dT%H%M%SZ"), fastrand::u32(..));
    let output = cwd.join(arguments.output.clone().unwrap_or_else(|| Path::new(".dsh-testkit/runs").join(&run_id)));
    RunDir::check(&output).map_err(Refusal::invalid)?;

    // A flag's path is relative to the working directory, and a scenario's to its file.
    let open = |text: &str, is_flag: bool, key: &str| -> Result<Input, Refusal> {
        let origin = file.as_deref().filter(|_| !is_flag);
        let located = |error: SubjectError| match origin {
            Some(file) => SubjectError { cause: format!("{}: {}", scenario::locate(file, key), error.cause), ..error },
            None => error,
        };
        let source = Source::parse(text, origin.and_then(Path::parent).unwrap_or(&cwd)).map_err(located)?;
        if source.is_mutable() && !arguments.allow_mutable_source {
            let fix = "name an exact version or a 40-digit commit, or pass --allow-mutable-source; for a directory, start with ./";
            return Err(Refusal::input(format!("{text} is mutable: it can be something else tomorrow"), fix));
        }
        if arguments.offline && matches!(&source, Source::Git { url, .. } if !url.starts_with("file:")) {
            return Err(Refusal::input(format!("{text} cannot be fetched under --offline"), "test a clone of it"));
        }
        Ok(Input::new(text.to_owned(), source, std::slice::from_ref(&output))?)
    };
    let subject = open(&scenario.subject.source, flagged.is_some(), "subject.source")?;
    let previous = scenario.subject.update_from.as_ref();
    let previous =
        previous.map(|text| open(text, arguments.update_from.is_some(), "subject.updateFrom")).transpose()?;
    let companions = companion_sources(&scenario, arguments).enumerate();
    let companions: Vec<_> = companions
        .map(|(index, (text, is_flag))| open(text, is_flag, &format!("with[{index}]")))
        .collect::<Result<_, _>>()?;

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
        case: arguments.case,
        jobs: arguments.jobs.map(usize::from),
        strict: arguments.strict,
        visitor: arguments.shell_on_failure.then_some(super::shell::visit),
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
        attempts,
        is_local,
        output,
        env,
    })
}

/// The scenario file, and the directories and tarballs that a run would read.
pub fn local_inputs(arguments: &Arguments) -> Result<Vec<PathBuf>, Refusal> {
    let cwd = working_directory()?;
    let flagged = arguments.source.as_ref().map(|text| Source::parse(text, &cwd)).transpose()?;
    let file = scenario_file(arguments, &cwd, flagged.as_ref());
    let scenario = apply_flags(arguments, file.as_deref())?;
    let previous = scenario.subject.update_from.iter().map(|text| (text, arguments.update_from.is_some()));
    let sources = [(&scenario.subject.source, arguments.source.is_some())].into_iter().chain(previous);
    let paths = sources.chain(companion_sources(&scenario, arguments)).filter_map(|(text, is_flag)| {
        let base = file.as_deref().filter(|_| !is_flag).and_then(Path::parent).unwrap_or(&cwd);
        match Source::parse(text, base).ok()? {
            Source::Directory(path) | Source::Tarball(path) => Some(path),
            Source::Npm { .. } | Source::Git { .. } => None,
        }
    });
    Ok(paths.chain(file.clone()).collect())
}

/// Each companion, and whether a flag named it. Those of flags follow the file's own.
fn companion_sources<'a>(scenario: &'a Scenario, arguments: &Arguments) -> impl Iterator<Item = (&'a String, bool)> {
    let in_file = scenario.with.len().saturating_sub(arguments.with.len());
    scenario.with.iter().enumerate().map(move |(index, text)| (text, index >= in_file))
}

fn working_directory() -> Result<PathBuf, Refusal> {
    std::env::current_dir().map_err(|error| Refusal::machine(format!("the working directory is unusable: {error}")))
}

fn scenario_file(arguments: &Arguments, cwd: &Path, source: Option<&Source>) -> Option<PathBuf> {
    let in_source = if let Some(Source::Directory(directory)) = source { Some(directory.as_path()) } else { None };
    let found = || {
        [Some(cwd), in_source]
            .into_iter()
            .flatten()
            .map(|folder| folder.join(FILE_NAME))
            .find(|file| file.symlink_metadata().is_ok())
    };
    arguments.config.as_ref().map(|file| cwd.join(file)).or_else(found).filter(|_| !arguments.no_config)
}

fn apply_flags(arguments: &Arguments, file: Option<&Path>) -> Result<Scenario, Refusal> {
    let source = arguments.source.clone().unwrap_or_else(|| ".".to_owned());
    let mut scenario = match (file, arguments.dsh.first()) {
        (Some(file), _) => scenario::load(file).map_err(Refusal::invalid)?,
        (None, Some(dsh)) => Scenario::new(source.clone(), source.clone(), dsh.clone()),
        (None, None) => {
            return Err(Refusal::input(
                format!("no host was named, and there is no {FILE_NAME}"),
                "pass --dsh VERSION, such as --dsh 0.1.0-rc.8",
            ));
        }
    };
    if arguments.source.is_some() {
        scenario.subject.source = source;
    }
    scenario.subject.update_from = arguments.update_from.clone().or(scenario.subject.update_from);
    scenario.with.extend(arguments.with.iter().cloned());
    scenario.set_hosts(&arguments.dsh);
    scenario.upgrade_host_from =
        arguments.upgrade_host_from.as_ref().map(Dsh::to_string).or(scenario.upgrade_host_from);
    scenario.profile = arguments.profile.clone().or(scenario.profile);
    scenario.suite = arguments.suite.unwrap_or(scenario.suite);
    let expect = &mut scenario.expect;
    for (list, flags) in [
        (&mut expect.rows, &arguments.expect_row),
        (&mut expect.services, &arguments.expect_service),
        (&mut expect.tools, &arguments.expect_tool),
    ] {
        if !flags.is_empty() {
            *list = crate::host::sorted(flags);
        }
    }
    scenario.skip.extend(&arguments.skip);
    scenario.skip.sort();
    scenario.skip.dedup();
    Ok(scenario)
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

/// Has absolute paths, so that it works from any directory, and no `--output`, which would no longer be empty.
fn reproduction(
    arguments: &Arguments,
    hosts: &[Dsh],
    file: Option<&Path>,
    subject: &Input,
    previous: Option<&Input>,
    companions: &[Input],
) -> String {
    let name =
        |value: &dyn Fn() -> Option<clap::builder::PossibleValue>| value().map(|value| value.get_name().to_owned());
    let mut options = vec![
        ("--config", file.map(|file| file.to_string_lossy().into_owned())),
        ("--upgrade-host-from", arguments.upgrade_host_from.as_ref().map(Dsh::to_string)),
        ("--profile", arguments.profile.clone()),
        ("--update-from", previous.filter(|_| arguments.update_from.is_some()).map(|input| input.source.spec())),
        ("--case", arguments.case.map(|case| case.as_str().to_owned())),
        ("--suite", name(&|| clap::ValueEnum::to_possible_value(&arguments.suite?))),
        ("--repeat", arguments.repeat.map(|count| count.to_string())),
        ("--jobs", arguments.jobs.map(|count| count.to_string())),
        ("--runner", (arguments.runner == RunnerKind::Local).then(|| "local".to_owned())),
        ("--base-image", (arguments.base_image != DEFAULT_BASE_IMAGE).then(|| arguments.base_image.clone())),
        ("--memory", (arguments.memory != DEFAULT_MEMORY_MIB).then(|| arguments.memory.to_string())),
    ];
    options.splice(1..1, hosts.iter().map(|host| ("--dsh", Some(host.to_string()))));
    let lists = [
        ("--expect-row", &arguments.expect_row),
        ("--expect-service", &arguments.expect_service),
        ("--expect-tool", &arguments.expect_tool),
    ];
    options.extend(
        lists.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| (flag, Some(value.clone())))),
    );
    let flagged = companions.iter().skip(companions.len().saturating_sub(arguments.with.len()));
    options.extend(flagged.map(|input| ("--with", Some(input.source.spec()))));
    options.extend(arguments.skip.iter().map(|check| ("--skip", Some(check.as_str().to_owned()))));
    let switches = [
        ("--no-config", arguments.no_config),
        ("--strict", arguments.strict),
        ("--unsafe-local", arguments.unsafe_local),
        ("--allow-mutable-source", arguments.allow_mutable_source),
        ("--offline", arguments.offline),
        ("--allow-private-hosts", arguments.allow_private_hosts),
    ];

    let mut words = vec!["dsh-test".to_owned()];
    words.extend((arguments.source.is_some() || file.is_none()).then(|| subject.source.spec()));
    for (flag, value) in options {
        match value {
            Some(value) if value.starts_with('-') => words.push(format!("{flag}={value}")),
            Some(value) => words.extend([flag.to_owned(), value]),
            None => {}
        }
    }
    words.extend(switches.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag.to_owned()));
    shell_command(&words)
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
