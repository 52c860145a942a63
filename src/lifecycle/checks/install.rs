//! The profile's packages and its configuration.

use std::collections::BTreeSet;

use super::wording::list;
use crate::finding::{Code, Problem, Severity};
use crate::host::{Capability, Control, Dump, InstalledPackage, ProfileState, diagnosis};
use crate::lifecycle::plugin::Packed;
use crate::workbench::Ran;

/// The build scripts that had to be approved.
#[derive(Default)]
pub struct Approval {
    pub packages: Vec<String>,
    /// One of them is not from a registry.
    pub has_unpublished: bool,
    /// The install succeeded without them, as it does with pnpm 10.
    pub is_optional: bool,
}

pub fn failed_install(ran: &Ran) -> Option<Problem> {
    if ran.exit.is_success() {
        return None;
    }
    let fresh = diagnosis::immature_packages(ran);
    let problem = if let Some(limit) = ran.limit_reached("`dsh plugin add`") {
        return Some(limit);
    } else if let Some(refusal) = diagnosis::incompatibility(&ran.output()) {
        Code::InstallIncompatible.because(refusal)
    } else if let Some((script, output)) = diagnosis::failed_script(ran) {
        Code::InstallScriptFailed.because(format!("{script} failed: {output}"))
    } else if let Some(lacking) = diagnosis::missing_tarball(ran) {
        Code::RegistryIncomplete.because(format!("the registry lists {lacking}, but does not have it"))
    } else if let Some(missing) = diagnosis::missing_package(ran) {
        Code::InstallMissingDependency.because(missing)
    } else if !fresh.is_empty() {
        Code::InstallFreshDependency
            .because(format!("pnpm refuses {} as too young", list(fresh)))
            .with_severity(Severity::Error)
    } else {
        Code::InstallFailed.because(format!("`dsh plugin add` failed: {}", diagnosis::command_failure(ran)))
    };
    Some(problem.with_evidence(&ran.logs))
}

/// The command can succeed and still leave the plugin inert.
pub fn not_installed(state: &ProfileState, plugin: &Packed, ran: &Ran) -> Option<Problem> {
    let (name, manifest) = (plugin.name(), &plugin.package.manifest);
    match state.version_of(name) {
        None => Some(
            Code::InstallFailed.because(format!("`dsh plugin add` succeeded, but the profile does not hold {name}")),
        ),
        Some(version) if version != manifest.version => Some(
            Code::UpdateNotApplied.because(format!("the profile holds {name}@{version}, not {}", manifest.version)),
        ),
        Some(_) if state.bundles().contains(&name) => None,
        Some(_) if manifest.bundle_patches().is_empty() => Some(
            Code::TarballNoBundle
                .because(format!("{name} declares no dsh.bundle, so it is installed and never loaded")),
        ),
        Some(_) => Some(
            Code::InstallFailed
                .because(format!("the host did not make {name} a bundle: {}", diagnosis::command_failure(ran))),
        ),
    }
}

pub fn install_policy(state: &ProfileState, control: &Control, approval: &Approval, ran: &Ran) -> Vec<Problem> {
    let mut problems = Vec::new();
    if state.packages.iter().any(InstalledPackage::must_be_single) {
        problems.extend(control.unproved.problems("looking for copies of host packages", &[Capability::PackageList]));
    }
    let copies = state
        .packages
        .iter()
        .filter(|package| package.must_be_single() && control.packages.iter().any(|own| own.name == package.name));
    let copies: BTreeSet<&str> = copies.map(|package| package.name.as_str()).collect();
    // The copies that other copies brought would go with them.
    for owner in state.packages.iter().filter(|package| !copies.contains(package.name.as_str())) {
        for copy in owner.dependencies.iter().filter(|name| copies.contains(name.as_str())) {
            let message = format!("{} brings a second copy of the host's {copy} into the profile", owner.name);
            let fix = format!("in {}, move {copy} from dependencies to peerDependencies", owner.name);
            problems.push(Code::InstallDuplicateHostPackage.because(message).with_fix(fix));
        }
    }
    if problems.is_empty() && !copies.is_empty() {
        problems.push(
            Code::InstallDuplicateHostPackage
                .because(format!("the profile holds a second copy of the host's {}", list(&copies))),
        );
    }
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
        let message = match approval.is_optional {
            true => format!("a plain `dsh plugin add` skips the build scripts of {}", list(approved)),
            false => format!(
                "a plain `dsh plugin add` fails until the user approves the build scripts of {}",
                list(approved)
            ),
        };
        problems.push(Code::InstallNeedsApproval.because(message).with_fix(fix));
    }
    let fresh = diagnosis::immature_packages(ran);
    if !fresh.is_empty() {
        let message = format!(
            "{} is under pnpm's minimum release age, so installs need an exception until it is a day old",
            list(fresh)
        );
        problems.push(Code::InstallFreshDependency.because(message));
    }
    problems
}

pub fn profile_residue(state: &ProfileState, bare: &ProfileState) -> Option<Problem> {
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
        format!("the profile still holds {}", list(left))
    } else if !lost.is_empty() {
        format!("the profile has lost the bundle {}", list(lost))
    } else if state.manifest != bare.manifest {
        "the profile's package.json stays changed".to_owned()
    } else {
        return None;
    };
    Some(Code::ResiduePackage.because(message))
}

pub fn patch_warning(warning: &str) -> Problem {
    match diagnosis::incompatibility(warning) {
        Some(refusal) => Code::InstallIncompatible.because(refusal),
        None => Code::AssemblePatchIgnored.because(format!("the host warns: {}", warning.trim_start_matches("dsh: "))),
    }
}

pub fn duplicate_rows(dump: &Dump, control: &Dump) -> Vec<Problem> {
    let uses = |dump: &Dump, id: &str| dump.rows.iter().filter(|row| row.id.as_deref() == Some(id)).count();
    let ids: BTreeSet<&str> = dump.rows.iter().filter_map(|row| row.id.as_deref()).collect();
    ids.into_iter()
        .filter(|id| uses(dump, id) > uses(control, id).max(1))
        .map(|id| {
            let whose = if control.has(id) { ": the host has a row of that id" } else { "" };
            Code::AssembleDuplicateRow.because(format!("the row id {id} is used more than once{whose}"))
        })
        .collect()
}
