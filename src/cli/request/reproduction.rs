//! The command that repeats a run.

use std::path::Path;

use crate::cli::args::{Arguments, DEFAULT_BASE_IMAGE, DEFAULT_MEMORY_MIB, RunnerKind};
use crate::lifecycle::Input;
use crate::render::shell_command;
use crate::scenario::Dsh;

/// Has absolute paths, so that it works from any directory, and no `--output`, which would no longer be empty.
pub fn reproduction(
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
