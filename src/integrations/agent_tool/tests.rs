//! From a call's arguments to options, or to a denial.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Call, Workspace};
use crate::lifecycle::Options;
use crate::report::StageId;
use crate::sandbox::Runner;
use crate::scenario::Dsh;
use crate::support::diagnostic::Diagnostic;
use crate::support::process::Env;

/// `project` is the workspace. The name of the plugin beside it starts the same way.
struct Folders {
    top: TempDir,
    workspace: Workspace,
}

impl Folders {
    fn new() -> Self {
        let top = tempfile::tempdir().unwrap();
        for plugin in ["project/plugin", "project/my plugin", "project/--unsafe-local", "project-secret"] {
            fs::create_dir_all(top.path().join(plugin)).unwrap();
            fs::write(top.path().join(plugin).join("package.json"), "{}").unwrap();
        }
        for (link, target) in [("out", "../project-secret"), ("in", "plugin"), ("dangling", "../absent")] {
            symlink(target, top.path().join("project").join(link)).unwrap();
        }
        Self { workspace: Workspace::open(&top.path().join("project")).unwrap(), top }
    }

    fn scenario(&self, path: &str, subject: Value) {
        let scenario = json!({ "schemaVersion": 1, "name": "a", "subject": subject, "dsh": { "version": "2.0.0" } });
        fs::write(self.top.path().join(path), scenario.to_string()).unwrap();
    }

    fn call(&self, mut arguments: Value) -> Result<Options, Diagnostic> {
        arguments["confirm"] = true.into();
        Call::parse(&arguments)?.options(&self.workspace, Some(&Dsh::parse("1.0.0").unwrap()), &Env::new())
    }

    #[track_caller]
    fn assert_denied(&self, arguments: Value, cause: &str) {
        let denial = self.call(arguments.clone()).err().unwrap_or_else(|| panic!("{arguments}")).to_string();
        assert!(denial.contains(cause) && denial.contains("\nfix: "), "{arguments}: {denial}");
    }
}

#[test]
fn only_true_confirms() {
    for arguments in [json!({}), json!({ "confirm": false }), json!({ "confirm": null })] {
        assert!(Call::parse(&arguments).unwrap_err().to_string().starts_with("confirm is not true"));
    }
    for arguments in [json!({ "confirm": "true" }), json!({ "confirm": 1 }), json!([true]), json!(true), Value::Null] {
        assert!(Call::parse(&arguments).is_err(), "{arguments}");
    }
}

#[test]
fn arguments_beyond_the_schema_are_named_and_refused() {
    let folders = Folders::new();
    for name in ["args", "runner", "unsafeLocal", "output"] {
        folders.assert_denied(json!({ name: "local" }), &format!("unknown field `{name}`"));
    }
    folders.assert_denied(json!({ "lifecycleCase": "start" }), "lifecycleCase: unknown variant `start`");
    folders.assert_denied(json!({ "expectedTools": [1] }), "expectedTools[0]");
    folders.assert_denied(json!({ "dshVersion": "^1" }), "dshVersion");
}

#[test]
fn no_value_becomes_a_flag() {
    let arguments = json!({
        "source": "--unsafe-local", "updateFrom": "plugin@1.0.0", "dshVersion": "pypi:0.2.1rc2", "suite": "full",
        "lifecycleCase": "install-plugin", "expectedRows": ["a", "b"], "expectedServices": ["c"],
        "expectedTools": ["--runner=local"],
    });
    let options = Folders::new().call(arguments).unwrap();
    assert!(options.runner == Some(Runner::Docker) && !options.unsafe_local && options.no_config);
    assert_eq!(
        (options.source.unwrap(), options.update_from.unwrap()),
        ("--unsafe-local".into(), "plugin@1.0.0".into())
    );
    assert_eq!(options.dsh, [Dsh::parse("pypi:0.2.1-rc.2").unwrap()]);
    assert_eq!((options.suite, options.case), (Some(crate::scenario::Suite::Full), Some(StageId::InstallPlugin)));
    assert_eq!(
        [options.expect_rows, options.expect_services, options.expect_tools],
        [vec!["a", "b"], vec!["c"], vec!["--runner=local"]]
    );
}

#[test]
fn the_default_host_yields_to_a_scenario() {
    let folders = Folders::new();
    let unset = folders.call(json!({ "source": "", "config": " ", "dshVersion": null, "expectedRows": null })).unwrap();
    assert_eq!((unset.source, unset.no_config, unset.dsh), (None, true, vec![Dsh::parse("1.0.0").unwrap()]));

    folders.scenario("project/a.json", json!({ "source": "plugin" }));
    let named = folders.call(json!({ "config": "a.json" })).unwrap();
    assert_eq!((named.config, named.no_config, named.dsh), (Some("a.json".into()), false, Vec::new()));
}

#[test]
fn no_spelling_of_a_path_leaves_the_workspace() {
    let folders = Folders::new();
    let top = folders.top.path().display();
    let outside = [
        "../project-secret".to_owned(),
        "../project-secret/package.json".to_owned(),
        "../project-secrte".to_owned(),
        "..\\project-secret".to_owned(),
        "..".to_owned(),
        "absent/../../project-secret".to_owned(),
        "out".to_owned(),
        "out/..".to_owned(),
        "out/absent.tgz".to_owned(),
        "dangling".to_owned(),
        "~".to_owned(),
        "file:../project-secret".to_owned(),
        format!("{top}/project-secret"),
        format!("file://{top}/project-secret"),
        format!("file://{top}/project/%2e%2e/project-secret"),
        format!("file://{top}/project/%2e%2e/absent"),
    ];
    for path in outside {
        folders.assert_denied(json!({ "source": path }), "leads outside the workspace");
        folders.assert_denied(json!({ "source": "plugin", "updateFrom": path }), "leads outside the workspace");
    }
}

#[test]
fn paths_inside_and_pinned_sources_are_admitted() {
    let folders = Folders::new();
    let top = folders.top.path().display();
    let admitted = [
        "plugin".to_owned(),
        "in".to_owned(),
        "../project/plugin".to_owned(),
        format!("{top}/project/plugin"),
        format!("file://{top}/project/my%20plugin"),
        "@scope/name@1.2.3".to_owned(),
        format!("git+https://git.invalid/a.git#{}", "a".repeat(40)),
    ];
    for source in admitted {
        assert_eq!(folders.call(json!({ "source": source })).unwrap().source, Some(source));
    }
}

#[test]
fn local_repositories_and_mutable_sources_are_refused() {
    let folders = Folders::new();
    let repository = format!("git+file://{}/project/plugin#{}", folders.top.path().display(), "a".repeat(40));
    folders.assert_denied(json!({ "source": repository }), "local Git repository");
    folders.assert_denied(json!({ "source": "name@latest" }), "is mutable");
}

#[test]
fn a_scenario_and_its_paths_stay_inside() {
    let folders = Folders::new();
    folders.scenario("project-secret/a.json", json!({ "source": "../project/plugin" }));
    for config in ["../project-secret/a.json", "out/a.json"] {
        folders.assert_denied(json!({ "config": config }), &format!("the scenario {config} leads outside"));
    }
    let config = "plugin/a.json";
    folders.scenario("project/plugin/a.json", json!({ "source": ".", "updateFrom": "../out" }));
    folders.assert_denied(json!({ "config": config }), "../out leads outside");
    folders.scenario("project/plugin/a.json", json!({ "source": "../out", "updateFrom": "../in" }));
    folders.assert_denied(json!({ "config": config }), "../out leads outside");
    assert!(folders.call(json!({ "config": config, "source": "plugin" })).is_ok(), "the argument replaces it");
}

#[test]
fn a_scenarios_companions_are_guarded_like_its_subject() {
    let folders = Folders::new();
    let name = |companion: &str| {
        let scenario = json!({
            "schemaVersion": 1, "name": "a", "subject": { "source": "." }, "dsh": { "version": "2.0.0" },
            "with": ["other@1.0.0", companion],
        });
        fs::write(folders.top.path().join("project/plugin/a.json"), scenario.to_string()).unwrap();
        json!({ "config": "plugin/a.json" })
    };
    assert!(folders.call(name("../my plugin")).is_ok());
    folders.assert_denied(name("../out"), "../out leads outside");
    folders.assert_denied(name("../../project-secret"), "leads outside");
    folders.assert_denied(name("name@latest"), "is mutable");
}

#[test]
fn a_workspace_is_a_directory_below_the_root() {
    let folders = Folders::new();
    let inside = |path| folders.workspace.root().join(path);
    let cases = [
        ("/".into(), "root of the file system"),
        (inside("absent"), "cannot be used"),
        (inside("in/package.json"), "not a directory"),
    ];
    for (folder, cause) in cases {
        assert!(Workspace::open(&folder).err().unwrap().to_string().contains(cause));
    }
}

#[test]
fn a_rehearsal_has_the_same_guards() {
    let folders = Folders::new();
    for (mut arguments, cause) in [
        (json!({ "rehearseProfile": "web", "add": ["out"] }), "leads outside the workspace"),
        (json!({ "rehearseProfile": "web", "update": ["notes@latest"] }), "is mutable"),
        (json!({ "rehearseProfile": "web", "source": "plugin" }), "has no plugin under test"),
        (json!({ "rehearseProfile": " ", "remove": ["notes"] }), "none is named"),
        (json!({ "rehearseProfile": "web", "home": "/" }), "unknown field `home`"),
    ] {
        assert!(Call::parse(&arguments).is_err(), "{arguments}");
        arguments["confirm"] = true.into();
        let plan = Call::parse(&arguments).and_then(|call| call.plan(&folders.workspace, None, Env::new()));
        let denial = plan.err().unwrap().message;
        assert!(denial.contains(cause), "{arguments}: {denial}");
    }
}
