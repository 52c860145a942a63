use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::plugin::testing::tree;

const OWN_PNPM: &str = "11.1.3";

/// A package with these further manifest fields, and these empty files.
fn project(mut fields: Value, files: &[&str]) -> Project {
    (fields["name"], fields["version"]) = (json!("demo"), json!("1.0.0"));
    let manifest = fields.to_string();
    let files: Vec<_> = files.iter().map(|file| (*file, "")).chain([("package.json", manifest.as_str())]).collect();
    Project::from_directory(tree(&files).path(), &[]).unwrap()
}

/// The same, for one that installs a tool and builds with it.
fn built(mut fields: Value, files: &[&str]) -> Project {
    (fields["scripts"], fields["devDependencies"]) = (json!({ "prepack": "tsc" }), json!({ "typescript": "5" }));
    project(fields, files)
}

fn published(project: &Project) -> Packing<'_> {
    Packing::new(project, None, true)
}

fn lines(commands: impl IntoIterator<Item = Vec<String>>) -> Vec<String> {
    commands.into_iter().map(|argv| argv.join(" ")).collect()
}

#[test]
fn a_pin_chooses_the_manager_before_a_lockfile_does() {
    let manager = |fields, files| Manager::of(&project(fields, files));
    assert_eq!(manager(json!({}), &[]), Manager::Npm);
    assert_eq!(manager(json!({}), &["yarn.lock"]), Manager::YarnClassic);
    assert_eq!(manager(json!({}), &["bun.lock"]), Manager::Bun);
    assert_eq!(manager(json!({}), &["pnpm-workspace.yaml"]), Manager::Pnpm(None));
    assert_eq!(manager(json!({}), &["package-lock.json", "pnpm-lock.yaml"]), Manager::Pnpm(None));
    assert_eq!(manager(json!({ "packageManager": "npm@10.0.0" }), &["pnpm-lock.yaml"]), Manager::Npm);
    assert_eq!(manager(json!({ "packageManager": "yarn@4.1.0+sha512.00" }), &[]), Manager::YarnBerry("4.1.0".into()));
    let engines = json!({ "devEngines": { "packageManager": [{ "name": "pnpm", "version": "^10" }] } });
    assert_eq!(manager(engines, &["package-lock.json"]), Manager::Pnpm(Some("^10".into())));
}

#[test]
fn another_pnpm_is_fetched_only_when_it_matters() {
    let tools = |project| published(&project).tools(OWN_PNPM);
    assert_eq!(tools(built(json!({ "packageManager": "pnpm@9.15.0+sha512.00" }), &[])), ["pnpm@9.15.0"]);
    assert!(tools(built(json!({ "packageManager": "pnpm@11.1.3" }), &[])).is_empty());
    assert!(tools(project(json!({ "packageManager": "pnpm@9.15.0" }), &[])).is_empty());
    assert_eq!(tools(project(json!({ "engines": { "pnpm": "^10" } }), &["pnpm-lock.yaml"])), ["pnpm@^10"]);
    assert!(tools(built(json!({ "engines": { "pnpm": ">=10" } }), &["pnpm-lock.yaml"])).is_empty());
}

#[test]
fn a_manager_that_a_script_calls_is_fetched() {
    let project = project(json!({ "scripts": { "prepack": "npm run build", "build": "rm -rf lib;bun build" } }), &[]);
    assert_eq!(published(&project).tools(OWN_PNPM), ["bun"]);
}

#[test]
fn nothing_is_installed_unless_a_script_may_need_it() {
    let unscripted = project(json!({ "scripts": { "build": "tsc" }, "devDependencies": { "typescript": "5" } }), &[]);
    assert!(published(&unscripted).installs().is_empty());
    assert!(!Packing::new(&unscripted, Some("npm run build"), true).installs().is_empty());
    assert!(published(&project(json!({ "scripts": { "prepack": "node build.js" } }), &[])).installs().is_empty());
}

#[test]
fn only_the_managers_own_lockfile_is_followed() {
    let locked = built(json!({}), &["package-lock.json"]);
    assert_eq!(published(&locked).installs()[0].1.join(" "), "npm ci");
    assert_eq!(published(&locked).unlocked_installs()[0].1.join(" "), "npm install --no-package-lock");
    let foreign = built(json!({ "packageManager": "npm@10.0.0" }), &["pnpm-lock.yaml"]);
    assert_eq!(published(&foreign).installs()[0].1.join(" "), "npm install");
    assert!(published(&foreign).unlocked_installs().is_empty());
}

#[test]
fn the_users_build_takes_the_place_of_prepublish_only() {
    let project = project(json!({ "scripts": { "prepublishOnly": "npm test", "build": "tsc" } }), &[]);
    let choices = |build, is_published| {
        let (packing, manifest) = (Packing::new(&project, build, is_published), &project.manifest);
        (lines(packing.build_command(manifest)).concat(), packing.runs_checks(manifest, "prepublishOnly"))
    };
    assert_eq!(choices(None, true), ("npm run prepublishOnly".into(), true));
    assert_eq!(choices(Some("make"), true), ("sh -ec make".into(), false));
    assert_eq!(choices(None, false), (String::new(), false));
    assert_eq!(lines(published(&project).plain_build(&project.manifest)), ["npm run build"]);
    assert_eq!(Packing::new(&project, Some("make"), true).plain_build(&project.manifest), None);
}

#[test]
fn a_script_that_only_builds_runs_no_checks() {
    let project = built(json!({}), &[]);
    assert!(!published(&project).runs_checks(&project.manifest, "prepack"));
}

#[test]
fn a_dev_dependency_is_outside_if_its_path_leaves_the_source() {
    let is_outside =
        |spec| published(&project(json!({ "devDependencies": { "a": spec } }), &[])).outside_dependency().is_some();
    for spec in ["link:../a", "file:/opt/a", "file:C:\\a", "link:~/a", "workspace:*"] {
        assert!(is_outside(spec), "{spec}");
    }
    for spec in ["^1", "file:./vendor/a", "link:a", "file:é"] {
        assert!(!is_outside(spec), "{spec}");
    }
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn no_range_panics(range in "([ <>=^~|*x.+é-]|[0-9]{1,21}){0,10}") {
        manager::excludes(&range, OWN_PNPM);
    }
}
