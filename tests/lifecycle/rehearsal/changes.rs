//! An upgrade, and plugins that are added, updated or removed.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use super::{PLAIN, cause, plugin, printed_remedy, rehearsal, table};
use crate::support::{BINARY, HOST, PYPI_HOST, Package, UserHome, assert_contains, scenario, tool};

#[test]
#[ignore = "long tier"]
fn an_upgrade_names_both_plugins_that_it_breaks_and_the_printed_remedy_works() {
    upgrade_six_plugins(PLAIN);
}

#[test]
#[ignore = "long tier"]
fn the_same_holds_on_the_web_profile() {
    upgrade_six_plugins("web");
}

fn upgrade_six_plugins(profile: &str) {
    let home = UserHome::new();
    let (outdated, helper) = (home.registry.name("outdated"), home.registry.name("helper"));
    let old_import = std::fs::read_to_string(scenario("removed-export").join("index.js")).unwrap();
    home.published(&Package::library(&helper, "export const isSound = true"));
    let uses_helper = format!(
        "import {{ isSound }} from '{helper}'\nexport function apply() {{ if (!isSound) throw new Error('drifted') }}"
    );
    let gone =
        home.tarball(&Package::plugin("gone", &uses_helper).manifest(json!({ "dependencies": { &helper: "^1.0.0" } })));
    let specs = [
        home.published(&Package::plugin(&outdated, &old_import)),
        home.folder(&plugin("linked", "ctx.provide('linked', {})")),
        home.published(&plugin(&home.registry.name("narrow"), "").manifest(json!({ "engines": { "dsh": HOST } }))),
        format!("git+file://{}", home.folder(&Package::plugin("from-git", &tool("", "return ''")))),
        gone.clone(),
        home.published(&plugin(
            &home.registry.name("sound"),
            "if (config.colour !== 'red') throw new Error('no colour')",
        )),
    ];
    home.shell(HOST, "cd from-git; git init -q; git add .; git -c user.name=a -c user.email=a@b.invalid commit -qm a");
    home.install(HOST, profile, &specs);
    home.write(".dsh/cordis.patch.yml", "- id: sound\n  config: { colour: red }\n");
    home.published(&plugin(&outdated, "").manifest(json!({ "version": "1.1.0" })));
    home.published(&Package::library(&helper, "export const isSound = false").manifest(json!({ "version": "1.5.0" })));
    std::fs::remove_file(&gone).unwrap();
    std::fs::remove_dir_all(home.path("from-git")).unwrap();

    let untouched = home.snapshot();
    let run = home.rehearse(HOST).args(["--dsh", PYPI_HOST]).run();
    assert!(home.snapshot() == untouched, "the home has changed");
    let mut rows = table(run.assert_exit(1));
    rows.sort();
    let expected = [
        "from-git: works, works, -",
        "gone: works, works, -",
        "linked: works, works, -",
        "narrow: works, broken, remove it",
        "outdated: works, broken, update it to 1.1.0",
        "sound: works, works, -",
    ];
    assert_eq!(rows, expected);
    assert_contains(&cause(&run, "outdated"), "installSettingsSection");
    assert_contains(&cause(&run, "narrow"), "declared for DSH 0.1.0-rc.8");
    run.assert_says("the profile passed with it").assert_says("exempt it instead. The profile passed that way too");
    assert_contains(&run.read("report.md"), "| `linked 1.0.0` | works | works |");

    home.shell(PYPI_HOST, &printed_remedy(&run));
    let mended = home.rehearse(PYPI_HOST).args(["--skip", "browser"]).run();
    assert_eq!(table(mended.assert_clean()).len(), 5);
}

#[test]
#[ignore = "long tier"]
fn a_collision_from_an_added_plugin_names_both_and_what_was_broken_stands_apart() {
    let home = UserHome::new();
    let with_tool = |name: &str| home.tarball(&Package::plugin(name, &tool("", "return ''")));
    let specs = [home.tarball(&plugin("broken", "null.x")), with_tool("holder"), home.tarball(&plugin("quiet", ""))];
    home.install(HOST, PLAIN, &specs);
    let run = home.rehearse(HOST).args(["--add", &with_tool("newcomer")]).run();
    let expected = [
        "broken: broken, broken, remove it",
        "holder: works, broken, do not add newcomer",
        "quiet: works, works, -",
        "newcomer: absent, broken, do not add it",
    ];
    assert_eq!(table(run.assert_exit(1)), expected);
    let collision = run.finding("profile.collision").message;
    assert_contains(&collision, "broken by the change: holder and newcomer both claim the tool fixture_tool");
    run.assert_says("already broken: broken: the row broken failed").assert_says("node_modules/broken/index.js:2:");
}

#[test]
#[ignore = "long tier"]
fn a_bad_update_is_declined_and_a_removal_takes_its_patch_line_along() {
    let home = UserHome::new();
    home.install(HOST, PLAIN, &[home.tarball(&plugin("leaving", "")), home.tarball(&plugin("notes", ""))]);
    let patch = "- id: notes\n  config: {}\n- insert:\n    - { id: more-notes, name: notes }\n    - { id: again, name: leaving }\n";
    home.write(".dsh/profiles/work/cordis.patch.yml", patch);
    let newer = home.tarball(&plugin("notes", "throw new Error('not ready')").manifest(json!({ "version": "2.0.0" })));
    let run = home.rehearse(HOST).args(["--update", &newer, "--remove", "leaving"]).run();
    let expected = [
        "leaving: works, absent, -",
        "notes: works, broken, keep it at 1.0.0",
        "profile patch, line 5 (again): works, broken, delete it",
    ];
    assert_eq!(table(run.assert_exit(1)), expected);
    assert_contains(&printed_remedy(&run), "delete the entry that starts on line 5 of");
    assert_eq!(rehearsal(&run)["remedyPassed"], true);
}

#[test]
#[ignore = "long tier"]
fn build_scripts_run_only_where_the_user_has_let_them() {
    let home = UserHome::new();
    let building = |name: &str, body: &str| {
        let code = format!(
            "import {{ existsSync }} from 'node:fs'\nconst isBuilt = existsSync(`${{process.env.HOME}}/{name}.built`)\nexport function apply() {{ {body} }}"
        );
        home.tarball(
            &Package::plugin(name, &code)
                .manifest(json!({ "scripts": { "postinstall": format!("touch \"$HOME/{name}.built\"") } })),
        )
    };
    let allowed = building("allowed", "if (!isBuilt) throw new Error('it was never built')");
    let denied = building("denied", "if (isBuilt) throw new Error('it was built')");
    let script = format!(
        "dsh plugin --profile work root
        printf 'allowBuilds:\\n  allowed: true\\n  denied: false\\n' >>.dsh/profiles/work/pnpm-workspace.yaml
        dsh plugin --profile work add {allowed} {denied}; test -f allowed.built"
    );
    home.shell(HOST, &script);
    let run = home.rehearse(HOST).args(["--add", &building("added", "")]).run();
    assert_eq!(
        table(run.assert_exit(0)),
        ["allowed: works, works, -", "denied: works, works, -", "added: absent, works, -"]
    );
    assert_contains(&run.finding("install.needs-approval").fix, "dsh plugin --profile work approve-builds added");
}

#[test]
#[ignore = "long tier"]
fn the_agent_tool_rehearses_the_users_own_profile() {
    let home = UserHome::new();
    home.install(HOST, PLAIN, &[home.tarball(&plugin("notes", ""))]);
    home.write("project/new.tgz", plugin("new", "throw new Error('not ready')").tarball());
    let mut command = Command::new(BINARY);
    command.args(["tool", "--dsh", HOST]).current_dir(home.path("project")).env("DSH_HOME", home.path(".dsh"));
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut held_open = child.stdin.take().unwrap();
    writeln!(held_open, "{}", json!({ "confirm": true, "rehearseProfile": PLAIN, "add": ["./new.tgz"] })).unwrap();
    let answer: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_eq!(answer["verdict"], "failed", "{answer:#}");
    assert_contains(answer["summary"].as_str().unwrap(), "# do not add new");
}
