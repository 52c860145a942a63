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
#[ignore = "long tier"]
fn lasting_faults_are_the_machines() {
    for fault in [Fault::Status(429), Fault::Status(500), Fault::Stall, Fault::Truncate, Fault::WrongHash] {
        let of_tarballs = matches!(fault, Fault::Truncate | Fault::WrongHash);
        let (run, registry) = install_through(move |request| (request.is_tarball() == of_tarballs).then_some(fault));
        let finding = run.assert_exit(3).finding("registry.unavailable");
        assert_contains(&finding.message, &registry.name("library"));
        assert_eq!(run.stage("install-plugin")["failureKind"], "infrastructure", "{fault:?}");
    }
}

#[test]
#[ignore = "long tier"]
fn a_fault_excuses_a_failed_script_only_if_the_script_needed_that_package() {
    let registry = Registry::start();
    let optional = registry.name("optional");
    registry.publish(&Package::library(&optional, &format!("// {optional}")));
    registry.script(|request| request.is_tarball().then_some(Fault::Status(500)));
    for (script, exit, code) in [
        ("throw new Error('no compiler here')".to_owned(), 1, "install.script-failed"),
        (format!("require('{optional}')"), 3, "registry.unavailable"),
    ] {
        let manifest =
            json!({ "optionalDependencies": { &optional: "1.0.0" }, "scripts": { "postinstall": "node setup.cjs" } });
        let package = Package::plugin("fixture", "export function apply() {}").manifest(manifest);
        let plugin = package.file("setup.cjs", &script).write();
        plugin.dsh_test().registry(&registry).case("install-plugin").run().assert_exit(exit).finding(code);
    }
}

#[test]
#[ignore = "long tier"]
fn an_install_that_times_out_waiting_for_the_registry_is_the_machines_fault() {
    let registry = Registry::start();
    registry.configure("fetch-timeout=600000");
    registry.script(|_| Some(Fault::Stall));
    let package = Package::plugin("fixture", "export function apply() {}").scenario("timeouts: { installMs: 20000 }");
    let plugin = package.manifest(json!({ "dependencies": { registry.name("library"): "1.0.0" } })).write();
    let run = plugin.dsh_test().registry(&registry).case("install-plugin").run();
    assert_contains(&run.assert_exit(3).finding("registry.unavailable").message, "had not sent it");
}
