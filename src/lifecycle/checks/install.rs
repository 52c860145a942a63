//! The profile's packages and its configuration.

use std::collections::{BTreeMap, BTreeSet};

use crate::dsh::{Capability, Dump, DumpRow, InstalledPackage, McpRow, messages};
use crate::lifecycle::checks::{Criteria, Judgement};
use crate::lifecycle::control::Control;
use crate::lifecycle::stages::{Assembly, Installation, Removal};
use crate::sandbox::Ran;
use crate::scenario::McpBinding;
use crate::support::diagnostic::{Code, Diagnostic, Severity, TopicKind};
use crate::support::text::{list, sorted};

pub fn failed_command(facts: &Installation, _: &Criteria<'_>) -> Vec<Diagnostic> {
    Vec::from_iter(failed_install(&facts.ran))
}

fn failed_install(ran: &Ran) -> Option<Diagnostic> {
    if ran.exit.is_success() {
        return None;
    }
    let fresh = messages::immature_packages(ran);
    let problem = if let Some(limit) = ran.limit_reached("`dsh plugin add`") {
        return Some(limit);
    } else if let Some(refusal) = messages::incompatibility(&ran.output()) {
        Code::InstallIncompatible.because(refusal)
    } else if let Some((script, output)) = messages::failed_script(ran) {
        Code::InstallScriptFailed.because(format!("{script} failed")).quoting(output)
    } else if let Some(lacking) = messages::missing_tarball(ran) {
        Code::RegistryIncomplete.because(format!("the registry lists {lacking}, but does not have it"))
    } else if let Some(missing) = messages::missing_package(ran) {
        Code::InstallMissingDependency.because(missing)
    } else if !fresh.is_empty() {
        Code::InstallFreshDependency
            .because(format!("pnpm refuses {} as too young", list(fresh)))
            .with_severity(Severity::Error)
    } else {
        Code::InstallFailed.because("`dsh plugin add` failed").quoting(messages::command_failure(ran))
    };
    Some(problem.with_evidence(&ran.logs))
}

/// The command can succeed and still leave the plugin inert.
pub fn not_installed(Installation { state, package, ran, .. }: &Installation, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let name = package.name.as_str();
    let problem = match state.version_of(name) {
        None => Some(
            Code::InstallFailed.because(format!("`dsh plugin add` succeeded, but the profile does not hold {name}")),
        ),
        Some(version) if version != package.version => {
            Some(Code::UpdateNotApplied.because(format!("the profile holds {name}@{version}, not {}", package.version)))
        }
        Some(_) if state.bundles().contains(&name) => None,
        Some(_) if !package.declares_bundle => Some(
            Code::TarballNoBundle
                .because(format!("{name} declares no dsh.bundle, so it is installed and never loaded")),
        ),
        Some(_) => Some(
            Code::InstallFailed
                .because(format!("the host did not make {name} a bundle: {}", messages::command_failure(ran))),
        ),
    };
    Vec::from_iter(problem.map(|problem| problem.about(TopicKind::Package, name)))
}

/// A second copy shadows the host's own. That breaks users only if the two must be the same object.
fn second_copies(packages: &[InstalledPackage], control: &Control) -> Vec<Diagnostic> {
    if !packages.iter().any(InstalledPackage::is_framework) {
        return Vec::new();
    }
    let is_copy = |it: &&InstalledPackage| it.is_framework() && control.packages.iter().any(|own| own.name == it.name);
    let copies: BTreeMap<_, _> = packages.iter().filter(is_copy).map(|copy| (copy.name.as_str(), copy)).collect();
    let problem = |message: String, brought: BTreeSet<&str>| {
        let fragile: Vec<_> =
            brought.into_iter().filter(|name| copies.get(name).is_some_and(|it| it.has_identity)).collect();
        match fragile.is_empty() {
            true => Code::InstallDuplicateHostPackage
                .because(format!(
                    "{message}\nit shares no private state with the host, but will not follow the host's upgrades"
                ))
                .with_severity(Severity::Warning),
            false => Code::InstallDuplicateHostPackage
                .because(format!("{message}\nthe private symbols or tables of {} then exist twice", list(fragile))),
        }
    };
    let mut problems = control.unproved.problems("looking for copies of host packages", &[Capability::PackageList]);
    // The copies that other copies brought would go with them.
    for owner in packages.iter().filter(|package| !copies.contains_key(package.name.as_str())) {
        for copy in owner.dependencies.iter().filter(|name| copies.contains_key(name.as_str())) {
            let message = format!("{} brings a second copy of the host's {copy} into the profile", owner.name);
            let fix = format!("in {}, move {copy} from dependencies to peerDependencies", owner.name);
            problems.push(problem(message, brought_by(copy, &copies)).with_fix(fix).about(TopicKind::Package, copy));
        }
    }
    if problems.is_empty() && !copies.is_empty() {
        let message = format!("the profile holds a second copy of the host's {}", list(copies.keys()));
        problems.push(problem(message, copies.keys().copied().collect()));
    }
    problems
}

/// A copy, and all the copies that it depends on.
fn brought_by<'a>(name: &'a str, copies: &BTreeMap<&str, &'a InstalledPackage>) -> BTreeSet<&'a str> {
    let (mut brought, mut waiting) = (BTreeSet::new(), vec![name]);
    while let Some(name) = waiting.pop() {
        if let Some(copy) = copies.get(name).filter(|_| brought.insert(name)) {
            waiting.extend(copy.dependencies.iter().map(String::as_str));
        }
    }
    brought
}

pub fn policy(Installation { state, approval, ran, .. }: &Installation, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let control = criteria.control;
    let mut problems = second_copies(&state.packages, control);
    let approved = &approval.packages;
    if !approved.is_empty() {
        let entries: Vec<_> = approved.iter().map(|name| format!("\"{name}\": true")).collect();
        let mut fix = format!(
            "ship without install scripts, or tell users to run `dsh plugin --profile {profile} approve-builds {}` and add again\n\
             or, before adding, to put this in $DSH_HOME/profiles/{profile}/pnpm-workspace.yaml:  allowBuilds: {{ {} }}",
            approved.join(" "),
            entries.join(", "),
            profile = control.profile,
        );
        if approval.has_unpublished {
            fix += "\nfor a tarball or a Git source, newer pnpm takes only the whole key that it prints, in place of the name";
        }
        let catch = if approval.has_implicit_build {
            Some("approving does not compile an add-on that has no install script")
        } else {
            approval.was_passed_over.then_some("this host does not load a plugin that is only added again")
        };
        fix.extend(catch.map(|catch| format!("\n{catch}: users must remove the plugin before adding it again")));
        let message = match approval.is_optional {
            true => format!("a plain `dsh plugin add` skips the build scripts of {}", list(approved)),
            false => format!(
                "a plain `dsh plugin add` fails until the user approves the build scripts of {}",
                list(approved)
            ),
        };
        problems.push(Code::InstallNeedsApproval.because(message).with_fix(fix));
    }
    let fresh = messages::immature_packages(ran);
    if !fresh.is_empty() {
        let message = format!(
            "{} is under pnpm's minimum release age, so installs need an exception until it is a day old",
            list(fresh)
        );
        problems.push(Code::InstallFreshDependency.because(message));
    }
    problems
}

/// What the stage's summary says of a plugin that was installed.
pub fn describe(Installation { state, package, .. }: &Installation, control: &Control) -> String {
    match state.packages.len().saturating_sub(control.emptied_profile.packages.len() + 1) {
        0 => package.to_string(),
        1 => format!("{package} and 1 dependency"),
        count => format!("{package} and {count} dependencies"),
    }
}

pub fn failed_removal(Removal { ran, .. }: &Removal, _: &Criteria<'_>) -> Vec<Diagnostic> {
    let failed = || {
        Code::UninstallFailed
            .because("`dsh plugin remove` failed")
            .quoting(messages::command_failure(ran))
            .with_evidence(&ran.logs)
    };
    Vec::from_iter((!ran.exit.is_success()).then(|| ran.limit_reached("`dsh plugin remove`").unwrap_or_else(failed)))
}

pub fn profile_residue(Removal { state, .. }: &Removal, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let bare = &criteria.control.emptied_profile;
    let packages = state
        .packages
        .iter()
        .filter(|package| !bare.packages.iter().any(|known| known.name == package.name))
        .map(|package| package.name.as_str());
    let listed = state.dependencies().into_iter().chain(state.bundles());
    let listed = listed.filter(|name| !bare.dependencies().contains(name) && !bare.bundles().contains(name));
    let left: BTreeSet<_> = listed.chain(packages).collect();
    let lost: Vec<_> = bare.bundles().into_iter().filter(|name| !state.bundles().contains(name)).collect();
    let message = if !left.is_empty() {
        format!("the profile still holds {}", list(&left))
    } else if !lost.is_empty() {
        format!("the profile has lost the bundle {}", list(lost))
    } else if state.manifest != bare.manifest {
        "the profile's package.json stays changed".to_owned()
    } else {
        return Vec::new();
    };
    vec![Code::ResiduePackage.because(message).about_each(TopicKind::Package, left)]
}

pub fn failed_assembly(ran: &Ran, cause: &str) -> Diagnostic {
    Code::AssembleFailed.because("the configuration cannot be composed").quoting(cause).with_evidence(&ran.logs)
}

pub fn expected_rows(Assembly { dump, .. }: &Assembly, criteria: &Criteria<'_>) -> Vec<Judgement> {
    let judge = |(index, id): (usize, &String)| {
        let missing =
            (!dump.has(id)).then(|| missing_row(id, dump, criteria.control).at_key(format!("expect.rows[{index}]")));
        Judgement::new(format!("config.row.{id}"), format!("the row {id} is in the configuration"), missing)
    };
    criteria.expected(&criteria.scenario.expect.rows).map(judge).collect()
}

fn missing_row(id: &str, dump: &Dump, control: &Control) -> Diagnostic {
    let added = sorted(dump.added_to(&control.dump).iter().map(DumpRow::label));
    super::inventory::missing(TopicKind::Row, id, &added, &[])
}

pub fn unbound_rows(Assembly { dump, ran }: &Assembly, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let problem = |(index, McpBinding { row, server_name, .. }): (usize, &McpBinding)| {
        let is_bound =
            McpRow::find(&ran.stdout, row).is_some_and(|found| found.pointed_at("", server_name.as_deref()).is_some());
        let problem = match dump.has(row) {
            _ if is_bound => return None,
            true => Code::McpUnbound.because(format!("the row {row} has no serverName in plain text")),
            false => missing_row(row, dump, criteria.control).recoded(Code::McpUnbound),
        };
        Some(problem.at_key(format!("mcp[{index}].row")))
    };
    criteria.scenario.mcp.iter().enumerate().filter_map(problem).collect()
}

/// The host's warnings, less those that the bare host gives too.
pub fn new_warnings<'a>(dump: &'a Dump, control: &'a Control) -> impl Iterator<Item = &'a str> {
    dump.warnings.iter().filter(|warning| !control.dump.warnings.contains(warning)).map(String::as_str)
}

pub fn patch_warnings(Assembly { dump, ran }: &Assembly, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    new_warnings(dump, criteria.control).map(|warning| patch_warning(warning).with_evidence(&ran.logs)).collect()
}

fn patch_warning(warning: &str) -> Diagnostic {
    match messages::incompatibility(warning) {
        Some(refusal) => Code::InstallIncompatible.because(refusal),
        None => Code::AssemblePatchIgnored.because(format!("the host warns: {}", warning.trim_start_matches("dsh: "))),
    }
}

/// Newer hosts leave out a bundle that they cannot read, or whose declared range excludes them, and go on.
pub fn skipped_bundles(Assembly { dump, ran }: &Assembly, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    let problem = |(bundle, reason): (String, String)| {
        let skipped = || Code::AssembleFailed.because(format!("the host leaves {bundle} out")).quoting(&reason);
        let problem =
            messages::incompatibility(&reason).map_or_else(skipped, |it| Code::InstallIncompatible.because(it));
        problem.about(TopicKind::Package, bundle).with_evidence(&ran.logs)
    };
    new_warnings(dump, criteria.control).filter_map(messages::skipped_bundle).map(problem).collect()
}

pub fn duplicate_rows(facts: &Assembly, criteria: &Criteria<'_>) -> Vec<Diagnostic> {
    repeated_ids(&facts.dump, &criteria.control.dump)
}

pub(super) fn repeated_ids(dump: &Dump, control: &Dump) -> Vec<Diagnostic> {
    let uses = |dump: &Dump, id: &str| dump.rows.iter().filter(|row| row.id.as_deref() == Some(id)).count();
    let ids: BTreeSet<&str> = dump.rows.iter().filter_map(|row| row.id.as_deref()).collect();
    ids.into_iter()
        .filter(|id| uses(dump, id) > uses(control, id).max(1))
        .map(|id| {
            let whose = if control.has(id) { ": the host has a row of that id" } else { "" };
            Code::AssembleDuplicateRow
                .because(format!("the row id {id} is used more than once{whose}"))
                .about(TopicKind::Row, id)
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_second_copy_is_an_error_only_if_it_or_one_that_it_brings_has_identity() {
        let package = |name: &str, dependencies: &[&str], has_identity: bool| -> InstalledPackage {
            let fields =
                json!({ "name": name, "version": "1", "dependencies": dependencies, "hasIdentity": has_identity });
            serde_json::from_value(fields).unwrap()
        };
        let [paths, wrapper, tools] = ["@deepseek-ai/dsh-paths", "@deepseek-ai/dsh-wrapper", "@deepseek-ai/dsh-tools"];
        let copies = [package(paths, &[], false), package(wrapper, &[tools], false), package(tools, &[wrapper], true)];
        let control = Control { packages: copies.to_vec(), ..Control::default() };
        let installed = [&copies[..], &[package("plugin", &[paths, wrapper], false)]].concat();
        let severities: Vec<_> = second_copies(&installed, &control).iter().map(|it| it.severity).collect();
        assert_eq!(severities, [Severity::Warning, Severity::Error]);
    }
}
