//! The observers, the host and the choice of profile.

use std::collections::BTreeMap;

use crate::dsh::{Capability, InstalledPackage};
use crate::lifecycle::control::Control;
use crate::plugin::{Manifest, Source};
use crate::report::ObserverCoverage;
use crate::scenario::{Check, Observers, Requirement, Scenario, Test};
use crate::support::diagnostic::{Code, Diagnostic};
use crate::support::text::list;

pub fn missing_coverage(wanted: &Observers, coverage: &ObserverCoverage) -> Vec<Diagnostic> {
    let observers = [
        ("filesystem", wanted.filesystem, &coverage.filesystem),
        ("process", wanted.process, &coverage.process),
        ("ports", wanted.ports, &coverage.ports),
        ("network", wanted.network, &coverage.network),
        ("canary", wanted.canary, &coverage.canary),
    ];
    observers
        .into_iter()
        .filter(|(_, requirement, covered)| *requirement == Requirement::Required && !covered.available)
        .map(|(name, _, covered)| {
            Code::ObserverUnavailable
                .because(format!("the {name} observer is required, but {}", covered.limitations.join("; ")))
                .at_key(format!("observers.{name}"))
        })
        .collect()
}

/// `confines` is whether the runner has the sandbox's names in its hands.
pub fn unavailable_mocks(scenario: &Scenario, confines: bool) -> Option<Diagnostic> {
    let mock = scenario.all_mocks().next().filter(|_| !confines)?;
    let cause = format!("{} cannot be mocked without a sandbox, so the plugin would reach the real one", mock.host);
    Some(Code::MockUnavailable.because(cause).at_key(if scenario.mocks.is_empty() { "tests" } else { "mocks" }))
}

pub fn mixed_host(version: &str, packages: &[InstalledPackage]) -> Option<Diagnostic> {
    let family: Vec<_> = packages.iter().filter(|package| package.is_of_host_family()).collect();
    let mut strays = BTreeMap::<&str, usize>::new();
    for package in family.iter().filter(|package| package.version != version) {
        *strays.entry(&package.version).or_default() += 1;
    }
    let (total, versions) =
        (strays.values().sum::<usize>(), list(strays.iter().map(|(other, count)| format!("{count} at {other}"))));
    let message = format!(
        "DSH {version} is a mixed host: {total} of its {} packages are of other versions ({versions})",
        family.len()
    );
    (total > 0).then(|| Code::HostMixed.because(message))
}

/// Why the web profile is needed, from what is known before packing.
pub fn declared_web_need(scenario: &Scenario, manifest: &Manifest) -> Option<String> {
    let reasons = [
        (manifest.has_client(), "the plugin has a browser client"),
        (!scenario.http.routes.is_empty(), "the scenario checks HTTP routes"),
        (scenario.browser != Default::default(), "the scenario checks the web UI"),
        (scenario.runs(Check::Tests) && scenario.tests.iter().any(Test::uses_web), "a test uses the web server"),
        (scenario.checks_parity(), "the scenario checks action parity"),
    ];
    reasons.into_iter().find(|(holds, _)| *holds).map(|(_, reason)| reason.to_owned())
}

/// `lacking` are services that `user` wants and the default profile does not have.
pub fn web_only_services<'a>(
    user: &str,
    lacking: impl IntoIterator<Item = &'a String>,
    web: &Control,
) -> Option<String> {
    if !web.can(Capability::ServiceList) {
        return Some(format!("{user} waits for {}, and that profile's services cannot be listed", list(lacking)));
    }
    let services: Vec<_> = lacking.into_iter().filter(|service| web.provides(service)).collect();
    (!services.is_empty()).then(|| format!("{user} uses {}, which only that profile provides", list(services)))
}

/// `previous` is the version to update from.
pub fn other_package(subject: &Manifest, previous: Option<&Manifest>) -> Option<Diagnostic> {
    let (other, name) = (&previous?.name, &subject.name);
    let problem = Code::SourceInvalid.because(format!("the version to update from is {other}, which is not {name}"));
    (other != name).then(|| problem.with_fix("update from an older version of the same package"))
}

/// Each companion comes with its source. Only plugins pass, so a scenario cannot have just any package uploaded.
pub fn unfit_companion(subject: &Manifest, companions: &[(&str, &Manifest)]) -> Option<Diagnostic> {
    companions.iter().enumerate().find_map(|(index, (source, manifest))| {
        let name = &manifest.name;
        let (fault, fix) = if *name == subject.name {
            ("is the plugin under test", "to start from another version of it, use --update-from")
        } else if companions.iter().take(index).any(|(_, other)| other.name == *name) {
            ("is named twice", "name each package once; --with adds to the scenario's `with`")
        } else if manifest.bundle_patches().is_empty() {
            ("declares no dsh.bundle, so it is no plugin", "make a library a dependency of the plugin instead")
        } else {
            return None;
        };
        Some(Code::SourceInvalid.because(format!("the companion {name} ({source}) {fault}")).with_fix(fix))
    })
}

/// `occasion` says which side, such as "before the update".
pub fn on_old_side(mut problem: Diagnostic, occasion: &str) -> Diagnostic {
    let key = problem.details.scenario_key.as_deref().unwrap_or_default();
    if let Some(name) =
        problem.details.about.first().filter(|_| key.starts_with("expect.") && problem.code == Code::ExpectMissing)
    {
        problem.fix += &format!("\nif only the new side has it, write:  {{ name: {}, when: after-update }}", name.name);
    } else if key.starts_with("exercise[") || key.starts_with("http.routes[") {
        problem.fix += "\nif this holds only on the new side, add:  when: after-update";
    }
    problem.when(occasion)
}

pub fn mutable_source(text: &str, source: &Source) -> Option<Diagnostic> {
    source
        .is_mutable()
        .then(|| Code::SourceMutable.because(format!("{text} is mutable, so this run cannot be repeated")))
}
