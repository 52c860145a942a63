//! The registry fails while a plugin's dependency is installed.

use serde_json::json;

use crate::support::{Fault, Package, Registry, Request, Run, assert_contains};

fn install_through(script: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static) -> (Run, Registry) {
    let registry = Registry::start();
    let dependency = registry.name("library");
    // Its content is its own, so that no cache has it under its hash.
    registry.publish(&Package::library(&dependency, &format!("// {dependency}")));
    registry.configure("fetch-timeout=1000");
    registry.script(script);
    let package = Package::plugin("fixture", "export function apply() {}");
    let plugin = package.manifest(json!({ "dependencies": { dependency: "1.0.0" } })).write();
    (plugin.dsh_test().registry(&registry).case("install-plugin").run(), registry)
}

#[test]
fn a_refusal_is_the_machines_fault_and_is_not_retried() {
    let (run, registry) = install_through(|_| Some(Fault::Status(401)));
    assert_contains(&run.assert_exit(3).finding("registry.denied").message, &registry.name("library"));
    assert_eq!(registry.requests().len(), 1);
}

#[test]
fn a_dependency_that_does_not_exist_is_the_plugins_fault() {
    let (run, registry) = install_through(|_| Some(Fault::Status(404)));
    assert_contains(&run.assert_exit(1).finding("install.missing-dependency").message, &registry.name("library"));
}

#[test]
fn passing_faults_are_retried() {
    for faults in [[Fault::Status(429), Fault::Status(500), Fault::Truncate, Fault::WrongHash], [Fault::Stall; 4]] {
        let (run, registry) = install_through(move |request| {
            let own = if request.is_tarball() { &faults[2..] } else { &faults[..2] };
            own.get(request.earlier).copied()
        });
        run.assert_clean();
        assert!(registry.requests().len() >= 6);
    }
}

#[test]
fn lasting_faults_are_the_machines() {
    for fault in [Fault::Status(429), Fault::Status(500), Fault::Stall, Fault::Truncate, Fault::WrongHash] {
        let of_tarballs = matches!(fault, Fault::Truncate | Fault::WrongHash);
        let (run, registry) = install_through(move |request| (request.is_tarball() == of_tarballs).then_some(fault));
        let finding = run.assert_exit(3).finding("registry.unavailable");
        assert_contains(&finding.message, &registry.name("library"));
        assert_eq!(run.stage("install-plugin")["failureKind"], "infrastructure", "{fault:?}");
    }
}
