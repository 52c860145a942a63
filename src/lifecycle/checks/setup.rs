//! The observers, the host and the choice of profile.

use std::collections::BTreeMap;

use super::wording::list;
use crate::finding::{Code, Problem};
use crate::host::{Capability, Control, InstalledPackage};
use crate::report::ObserverCoverage;
use crate::scenario::{Observers, Requirement, Scenario};
use crate::subject::Manifest;

const SECRET_WORDS: [&str; 5] = ["KEY", "TOKEN", "SECRET", "PASSWORD", "CREDENTIAL"];

pub fn missing_coverage(wanted: &Observers, coverage: &ObserverCoverage) -> Vec<Problem> {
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
        })
        .collect()
}

/// Values under `env` are often keys, and the evidence is often published.
pub fn without_secrets(scenario: &Scenario) -> Scenario {
    let env = scenario.env.keys().map(|name| (name.clone(), "[not recorded]".to_owned())).collect();
    Scenario { env, ..scenario.clone() }
}

/// The values under `env` whose names say that they are credentials.
pub fn secret_values(scenario: &Scenario) -> Vec<String> {
    let is_secret = |name: &str| SECRET_WORDS.iter().any(|word| name.to_uppercase().contains(word));
    scenario.env.iter().filter(|(name, _)| is_secret(name)).map(|(_, value)| value.clone()).collect()
}

pub fn mixed_host(version: &str, packages: &[InstalledPackage]) -> Option<Problem> {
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
