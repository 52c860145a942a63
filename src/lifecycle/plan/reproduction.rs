//! The command that repeats a run.

use super::{Plan, Rehearsal};
use crate::lifecycle::DEFAULT_MEMORY_MIB;
use crate::lifecycle::inputs::Inputs;
use crate::sandbox::Runner;
use crate::sandbox::backend::docker::DEFAULT_BASE_IMAGE;
use crate::scenario::Dsh;
use crate::support::text::shell_command;

/// Has absolute paths, so that it works from any directory, and no `--output`, which would no longer be empty.
pub fn reproduction(plan: &Plan, hosts: &[Dsh]) -> String {
    let Plan { options, file, inputs: Inputs { subject, previous, companions }, .. } = plan;
    if let Some(rehearsal) = &plan.rehearsal {
        return of_rehearsal(plan, rehearsal);
    }
    let mut flags = vec![
        ("--config", file.as_ref().map(|file| file.path.to_string_lossy().into_owned())),
        ("--upgrade-host-from", options.upgrade_host_from.as_ref().map(Dsh::to_string)),
        ("--profile", options.profile.clone()),
        ("--update-from", previous.as_ref().filter(|_| options.update_from.is_some()).map(|input| input.source.spec())),
        ("--case", options.case.map(|case| case.as_str().to_owned())),
        ("--suite", options.suite.map(|suite| <&str>::from(suite).to_owned())),
        ("--repeat", options.repeat.map(|count| count.to_string())),
        ("--jobs", options.jobs.map(|count| count.to_string())),
    ];
    flags.extend(sandbox_flags(plan));
    flags.splice(1..1, hosts.iter().map(|host| ("--dsh", Some(host.to_string()))));
    let lists = [
        ("--expect-row", &options.expect_rows),
        ("--expect-service", &options.expect_services),
        ("--expect-tool", &options.expect_tools),
        ("--test", &options.tests),
    ];
    flags.extend(
        lists.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| (flag, Some(value.clone())))),
    );
    let flagged = companions.iter().skip(companions.len().saturating_sub(options.with.len()));
    flags.extend(flagged.map(|input| ("--with", Some(input.source.spec()))));
    flags.extend(options.skip.iter().map(|check| ("--skip", Some(check.as_str().to_owned()))));
    let switches = [
        ("--no-config", options.no_config),
        ("--coverage", options.coverage),
        ("--strict", options.strict),
        ("--unsafe-local", options.unsafe_local),
        ("--unsafe-calls", options.unsafe_calls),
        ("--allow-mutable-source", options.allow_mutable_source),
        ("--no-cache", options.no_cache),
        ("--offline", options.offline),
        ("--allow-private-hosts", options.allow_private_hosts),
    ];

    command((options.source.is_some() || file.is_none()).then(|| subject.source.spec()), flags, &switches)
}

fn of_rehearsal(plan: &Plan, Rehearsal { asked, profile, installed, .. }: &Rehearsal) -> String {
    let mut flags = vec![
        ("--home", Some(profile.home.folder.display().to_string()).filter(|_| profile.home.is_elsewhere)),
        ("--profile", Some(profile.name.clone())),
        ("--installed-dsh", Some(installed.to_string())),
        ("--dsh", plan.scenario.old_host().map(|_| plan.scenario.dsh.to_string())),
    ];
    let sources = plan.inputs.companions.iter().enumerate();
    flags.extend(
        sources.map(|(at, it)| (if at < asked.add.len() { "--add" } else { "--update" }, Some(it.source.spec()))),
    );
    flags.extend(asked.remove.iter().map(|name| ("--remove", Some(name.clone()))));
    flags.extend(plan.options.skip.iter().map(|check| ("--skip", Some(check.as_str().to_owned()))));
    flags.extend(sandbox_flags(plan));
    command(
        Some("rehearse".to_owned()),
        flags,
        &[("--with-data", asked.with_data), ("--offline", plan.options.offline)],
    )
}

/// A flag with no value is left out.
type Flag = (&'static str, Option<String>);

fn sandbox_flags(Plan { options, runner, .. }: &Plan) -> [Flag; 3] {
    [
        ("--runner", (*runner != Runner::Docker).then(|| runner.to_string())),
        ("--base-image", (options.base_image != DEFAULT_BASE_IMAGE).then(|| options.base_image.clone())),
        ("--memory", (options.memory_mib != DEFAULT_MEMORY_MIB).then(|| options.memory_mib.to_string())),
    ]
}

fn command(first: Option<String>, flags: Vec<Flag>, switches: &[(&str, bool)]) -> String {
    let mut words = Vec::from_iter(["dsh-test".to_owned()].into_iter().chain(first));
    for (flag, value) in flags {
        match value {
            Some(value) if value.starts_with('-') => words.push(format!("{flag}={value}")),
            Some(value) => words.extend([flag.to_owned(), value]),
            None => {}
        }
    }
    words.extend(switches.iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| (*flag).to_owned()));
    shell_command(&words)
}
