//! The host of a run, and of `init`, when the user names none.

use std::fs;

use serde_json::{Value, json};

use super::registry_of_hosts;
use crate::support::{DshTest, HOST, Package, Plugin, Registry, Run, assert_contains, closed_url};

/// 3.0.0 is `latest`, and lacks a package. 4.0.0 is beyond it.
fn lagging_mirror() -> Registry {
    let incomplete = json!({ "version": "3.0.0", "dependencies": { "@deepseek-ai/dsh-part": "^3.0.0" } });
    let whole = ["1.0.0", "2.0.0", "4.0.0"].map(|version| json!({ "version": version }));
    registry_of_hosts(whole.into_iter().chain([incomplete]))
}

fn plugin(manifest: Value) -> Plugin {
    Package::plugin("fixture", "export function apply() {}").manifest(manifest).write()
}

fn init(plugin: &Plugin) -> DshTest {
    DshTest::new().default_output().cwd(plugin.path()).own_cache().arg("init")
}

#[track_caller]
fn assert_pins(run: &Run, plugin: &Plugin, version: &str) {
    run.assert_exit(0);
    let text = fs::read_to_string(plugin.path().join("dsh-testkit.yaml")).unwrap();
    assert_eq!(serde_yaml::from_str::<Value>(&text).unwrap()["dsh"]["version"], version);
}

#[test]
fn a_run_takes_the_newest_whole_release_that_the_plugin_declares() {
    let registry = lagging_mirror();
    let run_of = |manifest| {
        let plugin = plugin(manifest);
        DshTest::new().cwd(plugin.path()).registry(&registry).own_cache().case("resolve").run()
    };
    let run = run_of(json!({}));
    run.assert_exit(0).assert_says("passing over DSH 3.0.0: the registry has no @deepseek-ai/dsh-part@3.0.0");
    assert_contains(run.report()["reproductionCommand"].as_str().unwrap(), "--dsh 2.0.0");

    let run = run_of(json!({ "engines": { "dsh": "^1" } }));
    assert!(!run.assert_exit(0).assert_says("on DSH 1.0.0").stdout.contains("passing over"));
}

#[test]
fn a_plugin_that_declares_no_release_of_the_registry_is_unsupported() {
    let (registry, plugin) = (lagging_mirror(), plugin(json!({ "engines": { "dsh": "^4" } })));
    let run = DshTest::new().cwd(plugin.path()).registry(&registry).own_cache().run();
    assert_contains(&run.assert_exit(4).finding("host.not-found").message, "that the plugin declares (engines.dsh ^4)");
}

#[test]
fn init_pins_that_release_and_needs_no_registry() {
    let (registry, online) = (lagging_mirror(), plugin(json!({})));
    assert_pins(init(&online).registry(&registry).run().assert_says("passing over DSH 3.0.0"), &online, "2.0.0");

    let (asked, offline) = (registry.requests().len(), plugin(json!({})));
    assert_pins(&init(&offline).registry(&registry).arg("--offline").run(), &offline, HOST);
    assert_eq!(registry.requests().len(), asked);

    let cut_off = plugin(json!({}));
    let run = init(&cut_off).env("npm_config_registry", closed_url()).run();
    assert_pins(run.assert_says("the registry does not answer"), &cut_off, HOST);
}
