//! The ways in which a source tree becomes the tarball that users get.

use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{DshTest, Fault, HOST, Package, Registry, Run, assert_contains, tool};

const EMPTY_PLUGIN: &str = "export function apply() {}\n";
const BUILD: &str = "mkdir -p lib && cp index.js lib/index.js";

/// A plugin whose entry point exists only after `BUILD`.
fn unbuilt(scripts: Value) -> Package {
    Package::plugin("fixture", EMPTY_PLUGIN).manifest(json!({ "exports": "./lib/index.js", "scripts": scripts }))
}

fn pack(package: &Package) -> Run {
    package.write().dsh_test().case("package").run()
}

/// Builds with a devDependency at `^1.0.0`, which the lockfile holds at 1.0.0 on a mirror.
fn locked(registry: &Registry) -> Package {
    let name = registry.name("builder");
    let dependencies = json!({ &name: "^1.0.0" });
    let resolved = format!("https://mirror.invalid/{name}/-/builder-1.0.0.tgz");
    let lockfile = json!({ "lockfileVersion": 3, "packages": {
        "": { "devDependencies": dependencies },
        format!("node_modules/{name}"): { "version": "1.0.0", "resolved": resolved, "dev": true },
    } });
    unbuilt(json!({ "prepack": format!("rm -rf lib && node node_modules/{name}/index.js && {BUILD}") }))
        .manifest(json!({ "devDependencies": dependencies }))
        .file("package-lock.json", &lockfile.to_string())
}

#[test]
fn a_build_in_prepublish_only_counts() {
    pack(&unbuilt(json!({ "prepublishOnly": BUILD }))).assert_clean();
}

#[test]
#[ignore = "long tier"]
fn a_build_script_gets_its_dependencies_and_is_run_only_if_a_file_is_missing() {
    let package = unbuilt(json!({ "build": format!("node node_modules/builder/index.js && {BUILD}") }))
        .manifest(json!({ "devDependencies": { "builder": "file:./builder" } }))
        .file("builder/package.json", r#"{ "name": "builder", "version": "1.0.0" }"#)
        .file("builder/index.js", "");
    assert_eq!(pack(&package).assert_exit(0).codes(), ["package.not-built"]);
    pack(&unbuilt(json!({ "build": "false" })).file("lib/index.js", EMPTY_PLUGIN)).assert_clean();
}

#[test]
fn a_build_package_that_the_registry_lacks_is_asked_for_once() {
    let registry = Registry::start();
    let package = unbuilt(json!({ "prepack": "builder" }));
    let package = package.manifest(json!({ "devDependencies": { registry.name("builder"): "^1.0.0" } })).write();
    let run = package.dsh_test().registry(&registry).case("package").run();
    assert_contains(&run.assert_exit(1).finding("package.failed").message, "the registry has no");
    assert_eq!(run.logs("install-dependencies.stderr.log").len(), 1);
}

#[test]
fn a_plugin_built_some_other_way_passes_with_the_suggested_setting() {
    let package = unbuilt(json!({ "compile": BUILD }));
    let fix = pack(&package).assert_exit(1).finding("tarball.missing-entry").fix;
    let setting = &fix[fix.find("subject: {").expect(&fix)..];
    let scenario = format!("schemaVersion: 1\nname: fixture\ndsh: {{ version: {HOST} }}\n{setting}\n");
    pack(&package.file("dsh-testkit.yaml", &scenario)).assert_clean();
}

#[test]
#[ignore = "long tier"]
fn failing_checks_in_publishing_scripts_only_warn() {
    let script = "npm test && npm run build";
    let run = pack(&unbuilt(json!({ "prepublishOnly": script, "prepack": script, "test": "false", "build": BUILD })));
    assert_eq!(run.assert_exit(0).codes(), ["package.checks-failed"; 2]);
}

#[test]
fn a_broken_build_fails_even_beside_checks_and_an_old_build() {
    let scripts = json!({ "prepublishOnly": "npm run build && npm test", "build": "echo 'Error: no types'; false" });
    let run = pack(&unbuilt(scripts).file("lib/index.js", EMPTY_PLUGIN));
    assert_eq!(run.assert_exit(1).finding("package.failed").message, "`build` failed: Error: no types");
}

#[test]
#[ignore = "long tier"]
fn a_committed_build_stands_in_when_a_dev_dependency_is_outside() {
    let package = unbuilt(json!({ "prepare": "rm -rf lib && node node_modules/builder/index.js" }))
        .manifest(json!({ "devDependencies": { "builder": "link:../builder" } }));
    let run = pack(&package.clone().file("lib/index.js", EMPTY_PLUGIN));
    assert_eq!(run.assert_exit(0).codes(), ["package.build-skipped"]);

    let message = pack(&package).assert_exit(1).finding("package.failed").message;
    assert!(message.starts_with("the devDependency builder (link:../builder) is outside the source"), "{message}");
}

#[test]
#[ignore = "long tier"]
fn a_locked_version_that_the_registry_lacks_gives_way_to_another() {
    let registry = Registry::start();
    registry.publish(&Package::library(&registry.name("builder"), "").manifest(json!({ "version": "1.1.0" })));
    locked(&registry).write().dsh_test().registry(&registry).case("package").run().assert_clean();
}

#[test]
#[ignore = "long tier"]
fn a_locked_package_that_the_registry_lacks_is_not_the_plugins_fault() {
    let registry = Registry::start();
    let pack = |package: Package| package.write().dsh_test().registry(&registry).case("package").run();
    let message = pack(locked(&registry)).assert_exit(3).finding("registry.incomplete").message;
    assert!(message.starts_with(&format!("the registry has no {}@1.0.0,", registry.name("builder"))), "{message}");

    let run = pack(locked(&registry).file("lib/index.js", EMPTY_PLUGIN));
    assert_eq!(run.assert_exit(0).codes(), ["package.build-skipped"]);
}

#[test]
fn a_listed_tarball_that_the_registry_lacks_is_not_the_plugins_fault() {
    let (registry, plugin) = (Registry::start(), Package::plugin("fixture", EMPTY_PLUGIN));
    registry.publish(&Package::library(&registry.name("needed"), ""));
    registry.script(|request| request.is_tarball().then_some(Fault::Status(404)));
    let plugin = plugin.manifest(json!({ "dependencies": { registry.name("needed"): "1" } })).write();
    plugin.dsh_test().registry(&registry).case("install-plugin").run().assert_exit(3).finding("registry.incomplete");
}

#[test]
fn pins_that_the_sandbox_cannot_meet_do_not_stop_a_build() {
    let package = unbuilt(json!({ "prepack": BUILD }))
        .manifest(json!({ "packageManager": "pnpm@10.999.0", "engines": { "node": "18" } }))
        .manifest(json!({ "devDependencies": { "builder": "file:./builder" } }))
        .file("builder/package.json", r#"{ "name": "builder", "version": "1.0.0", "engines": { "node": "18" } }"#)
        .file("pnpm-workspace.yaml", "engineStrict: true\n");
    let run = pack(&package);
    assert_contains(&run.assert_clean().logs("install-dependencies.stdout.log").concat(), "+ builder");
}

#[test]
#[ignore = "long tier"]
fn a_workspace_member_is_installed_with_its_unpublished_sibling() {
    let member = json!({
        "name": "fixture", "version": "1.0.0", "type": "module", "main": "index.js",
        "dsh": { "bundle": { "patch": "./cordis.patch.yml" } },
        "dependencies": { "@fixture-workspace/words": "workspace:^" },
    });
    let sibling = json!({
        "name": "@fixture-workspace/words", "version": "1.0.0", "type": "module", "main": "lib/index.js",
        "scripts": { "prepack": BUILD },
    });
    let workspace = Package::library("root", "")
        .file("pnpm-workspace.yaml", "packages: ['packages/*']\n")
        .file("packages/plugin/package.json", &member.to_string())
        .file("packages/plugin/cordis.patch.yml", "- insert: [{ id: fixture, name: fixture }]\n")
        .file("packages/plugin/index.js", &tool("import { word } from '@fixture-workspace/words'", "return word"))
        .file("packages/words/package.json", &sibling.to_string())
        .file("packages/words/index.js", "export const word = 'hello'\n")
        .write();
    DshTest::new().arg(workspace.path().join("packages/plugin")).args(["--dsh", HOST]).run().assert_clean();
}

#[test]
#[ignore = "long tier"]
fn a_native_add_on_compiles_with_no_download_and_loads() {
    let source = "#include <node_api.h>\nNAPI_MODULE_INIT() { napi_value answer; napi_create_int32(env, 42, &answer); return answer; }\n";
    let prelude = "import { createRequire } from 'node:module'
if (createRequire(import.meta.url)('./build/Release/answer.node') !== 42) throw new Error('wrong answer')";
    let plugin = Package::plugin("fixture", &tool(prelude, "return ''"))
        .file("binding.gyp", "{ 'targets': [{ 'target_name': 'answer', 'sources': ['answer.c'] }] }\n")
        .file("answer.c", source)
        .write();
    let run = plugin.dsh_test().case("register").run();
    assert_eq!(run.assert_exit(0).codes(), ["install.needs-approval"]);
    assert_eq!(run.json("evidence/cleanup-network.json")["hosts"], json!([]));
}

#[test]
fn a_byte_order_mark_is_caught_after_packing() {
    let package = Package::plugin("fixture", EMPTY_PLUGIN);
    let manifest = format!("\u{feff}{}", package.manifest);
    assert_eq!(pack(&package.file("package.json", &manifest)).assert_exit(1).codes(), ["tarball.manifest-bom"]);
}

#[test]
#[ignore = "long tier"]
fn a_download_that_outlasts_pnpms_work_does_not_hang_the_removal() {
    let registry = Registry::start();
    let name = registry.name("for-another-platform");
    registry.publish(&Package::library(&name, "").manifest(json!({ "os": ["aix"] })));
    registry.script(|request| {
        std::thread::sleep(Duration::from_millis(if request.is_tarball() { 500 } else { 0 }));
        None
    });
    let plugin = Package::plugin("fixture", &tool("", "return ''"))
        .manifest(json!({ "optionalDependencies": { name: "1" } }))
        .scenario("timeouts: { installMs: 40000 }")
        .write();
    plugin.dsh_test().registry(&registry).cheap().case("uninstall").run().assert_clean();
}
