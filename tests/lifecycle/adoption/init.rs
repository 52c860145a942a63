//! `dsh-test init`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::{DshTest, HOST, PYPI_HOST, Package, Plugin, Run, files_under, repository, stdout_of, tool};

const SCENARIO: &str = "dsh-testkit.yaml";
const WORKFLOW: &str = ".github/workflows/dsh-test.yml";
const SKILL: &str = ".agents/skills/dsh-testkit/SKILL.md";

fn plugin() -> Plugin {
    Package::plugin("fixture", &tool("", "return 'hi'")).write()
}

fn dsh_test_in(folder: &Path) -> DshTest {
    DshTest::new().default_output().cwd(folder)
}

/// With no engine to be found.
fn init(folder: &Path, args: &[&str]) -> Run {
    let command = dsh_test_in(folder).arg("init").args(args);
    let absent = format!("unix://{}", command.scratch().join("absent").display());
    let scratch = command.scratch().to_owned();
    command.env("DOCKER_HOST", absent).env("TMPDIR", scratch).run()
}

fn yaml(path: &Path) -> Value {
    serde_yaml::from_str(&fs::read_to_string(path).unwrap()).unwrap()
}

/// The directory and the command of the install step, then of the test step.
fn steps(workflow: &Path) -> Vec<String> {
    let steps = yaml(workflow)["jobs"]["lifecycle"]["steps"].as_array().unwrap().clone();
    let placed = |step: &Value| Some(format!("{}: {}", step["working-directory"].as_str()?, step["run"].as_str()?));
    steps.iter().filter_map(placed).collect()
}

/// A pnpm workspace whose root is no plugin.
fn workspace(members: &[(&str, &str)]) -> Plugin {
    let root = Package::library("root", "").file("package.json", "{}").file("pnpm-workspace.yaml", "packages: ['*/*']");
    let root = root.write();
    for (folder, name) in members {
        for (path, content) in files_under(Package::plugin(name, "").write().path()) {
            fs::create_dir_all(root.path().join(folder)).unwrap();
            fs::write(root.path().join(folder).join(path), content).unwrap();
        }
    }
    root
}

#[test]
fn init_leads_to_a_first_verdict_with_no_edits() {
    let plugin = plugin();
    let git = |args: &[&str]| stdout_of(Command::new("git").current_dir(plugin.path()).args(args));
    git(&["init", "--quiet"]);
    init(plugin.path(), &[]).assert_exit(0).assert_says("Next: dsh-test\n");
    let run = dsh_test_in(plugin.path()).run();
    assert_eq!(run.assert_clean().stage("assemble")["assertions"][0]["id"], "config.row.fixture");

    let to_commit = git(&["ls-files", "--others", "--exclude-standard", ".*"]);
    assert_eq!(to_commit.lines().collect::<Vec<_>>(), [SKILL, ".dsh-testkit/.gitignore", WORKFLOW], "and no report");
}

#[test]
fn the_files_are_valid_and_a_second_init_changes_nothing() {
    let plugin = plugin();
    let root = plugin.path();
    init(root, &["--dsh", PYPI_HOST]).assert_exit(0).assert_says("package.json does not list yet");

    let (text, scenario) = (fs::read_to_string(root.join(SCENARIO)).unwrap(), yaml(&root.join(SCENARIO)));
    let schema = text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
    jsonschema::validate(&yaml(&root.join(schema)), &scenario).unwrap();
    assert_eq!((&scenario["dsh"]["version"], &scenario["expect"]["rows"]), (&json!(PYPI_HOST), &json!(["fixture"])));
    assert_eq!(fs::read(root.join(SKILL)).unwrap(), fs::read(repository().join("npm/bundle/SKILL.md")).unwrap());
    let mode = |path: &str| root.join(path).metadata().unwrap().permissions().mode();
    assert_eq!(mode(SCENARIO), mode("index.js"));

    let workflow = yaml(&root.join(WORKFLOW));
    assert_eq!(workflow["permissions"], json!({ "contents": "read" }));
    assert_eq!(workflow["jobs"]["lifecycle"]["steps"][0]["with"]["persist-credentials"], false);
    assert_eq!(
        steps(&root.join(WORKFLOW)),
        [".: npm install --ignore-scripts", r#".: npx --no-install dsh-test --all --output "$RUNNER_TEMP/dsh-test""#]
    );

    fs::write(root.join(SCENARIO), text.replace('\n', "\r\n")).unwrap();
    let before = files_under(root);
    assert_eq!(init(root, &[]).assert_exit(0).stdout.matches("unchanged").count(), 5);
    assert_eq!(files_under(root), before);
}

#[test]
fn a_file_that_differs_stops_everything_until_forced() {
    let plugin = Package::plugin("fixture", "").file(SKILL, "mine").scenario("").write();
    let before = files_under(plugin.path());
    let run = init(plugin.path(), &[]);
    run.assert_exit(2).assert_says(SKILL).assert_says(SCENARIO).assert_says("--force");
    assert!(run.stdout.is_empty() && !plugin.path().join(".github").exists());
    assert_eq!(files_under(plugin.path()), before);

    // With no scenario to build on, it is refused before the plugin is run.
    let bare = Package::plugin("fixture", "").file(SKILL, "mine").write();
    init(bare.path(), &["--observe", "--dsh", HOST]).assert_exit(2).assert_says(SKILL);

    init(plugin.path(), &["--force"]).assert_exit(0).assert_says(&format!("replaced   {SKILL}"));
    assert_eq!(files_under(plugin.path()).len(), before.len() + 3);
    assert_eq!(yaml(&plugin.path().join(SCENARIO))["expect"]["rows"], json!(["fixture"]));
}

#[test]
fn nothing_is_written_through_a_link_out_of_the_project() {
    let outside = Package::library("outside", "").write();
    let untouched = files_under(outside.path());
    let links =
        [(".github", ""), (".agents", "absent"), (".dsh-testkit", ""), (SCENARIO, "index.js"), (SCENARIO, "new")];
    for (link, target) in links {
        let plugin = plugin();
        symlink(outside.path().join(target), plugin.path().join(link)).unwrap();
        let before = files_under(plugin.path());
        init(plugin.path(), &["--force"]).assert_exit(2).assert_says(&format!("{link} is a link"));
        assert!(files_under(plugin.path()) == before && files_under(outside.path()) == untouched, "{link}");
    }

    let plugin = Package::plugin("fixture", "").file(".claude/settings.json", "{}").write();
    symlink(".claude", plugin.path().join(".agents")).unwrap();
    init(plugin.path(), &[]).assert_exit(0);
    assert!(plugin.path().join(".claude/skills/dsh-testkit/SKILL.md").is_file());
}

#[test]
fn nested_plugins_share_the_root_and_get_a_workflow_each() {
    let repository = workspace(&[("packages/a", "@scope/a"), ("packages/我的 b", "b")]);
    let root = repository.path();
    fs::write(root.join(".git"), "gitdir: elsewhere").unwrap();
    init(root, &[]).assert_exit(2).assert_says("name a plugin's directory").assert_says("packages/a");

    init(&root.join("packages/a"), &[]).assert_exit(0).assert_says("with pnpm");
    let run = init(root, &["packages/我的 b"]);
    run.assert_exit(0).assert_says(&format!("unchanged  {SKILL}"));
    run.assert_says("Next: dsh-test '--config=packages/我的 b/dsh-testkit.yaml'");
    assert_eq!(yaml(&root.join("packages/a").join(SCENARIO))["name"], "@scope/a");
    assert!(root.join(".github/workflows/dsh-test-scope-a.yml").is_file());
    let steps = steps(&root.join(".github/workflows/dsh-test-b.yml"));
    assert!(steps[0].starts_with(".: ") && steps[1].starts_with("packages/我的 b: pnpm exec dsh-test"), "{steps:?}");
}

#[test]
fn the_root_can_be_named_and_must_hold_the_plugin() {
    let repository = workspace(&[("packages/a", "a"), ("other/${{ b }}", "b")]);
    let (root, before) = (repository.path(), files_under(repository.path()));
    init(root, &["packages/a", "--repo-root", "other"]).assert_exit(2).assert_says("does not hold the plugin");
    init(root, &["other/${{ b }}"]).assert_exit(2).assert_says("a workflow cannot name");
    init(root, &["packages/aa"]).assert_exit(2).assert_says("did you mean");
    init(root, &["package.json"]).assert_exit(2).assert_says("is not a directory");
    init(root, &["packages"]).assert_exit(2).assert_says("has no package.json");
    assert_eq!(files_under(root), before);

    init(root, &["packages/a", "--repo-root", "packages"]).assert_exit(0);
    assert!(steps(&root.join("packages/.github/workflows/dsh-test-a.yml"))[1].starts_with("a: "));
}

#[test]
fn the_workflow_uses_the_projects_package_manager() {
    let managers = [
        ("pnpm@10.1.0", "pnpm exec"),
        ("yarn@1.22.0", "yarn run"),
        ("yarn@4.1.0", "corepack"),
        ("bun@1.2.0", "bun run"),
    ];
    for (pin, command) in managers {
        let manifest = json!({ "packageManager": pin, "devDependencies": { "dsh-test": "file:dsh-test.tgz" } });
        let plugin = Package::plugin("fixture", "").manifest(manifest).write();
        assert!(!init(plugin.path(), &[]).assert_exit(0).stdout.contains("does not list"));
        assert!(steps(&plugin.path().join(WORKFLOW)).concat().contains(command), "{pin}");
    }
}

#[test]
fn an_observation_that_fails_writes_nothing() {
    let plugin = plugin();
    let before = files_under(plugin.path());
    init(plugin.path(), &["--observe"]).assert_exit(4).assert_says("nothing was written");
    assert_eq!(files_under(plugin.path()), before);
}

#[test]
#[ignore = "long tier"]
fn observe_writes_what_the_plugin_registers_and_keeps() {
    let prelude = "import { mkdirSync, writeFileSync } from 'node:fs'
mkdirSync(`${process.env.HOME}/.dsh/notes`, { recursive: true })
writeFileSync(`${process.env.HOME}/.dsh/notes/n${Math.random().toString(36).slice(2, 8)}.json`, '{}')
writeFileSync(`${process.env.TMPDIR}/notes.lock`, '')";
    let code = tool(prelude, "return 'hi'").replace("apply(ctx) {", "apply(ctx) { ctx.provide('fixtureNotes', {})");
    let plugin = Package::plugin("fixture", &code).scenario("expect: { tools: [stale] }").write();
    let command = dsh_test_in(plugin.path()).args(["init", "--observe", "--force"]);
    let scratch = command.scratch().to_owned();
    let run = command.env("TMPDIR", &scratch).run();
    run.assert_exit(0).assert_says("These outlive the plugin");

    let scenario = yaml(&plugin.path().join(SCENARIO));
    assert_eq!(scenario["dsh"]["version"], HOST);
    let expected = json!({
        "boot": "success", "rows": ["fixture"], "services": ["fixtureNotes"], "tools": ["fixture_tool"],
        "keeps": ["$DSH_HOME/notes/**", "$TMPDIR/notes.lock"],
    });
    assert_eq!(scenario["expect"], expected);

    // The run that confirmed the expectations stands in for another of the written file.
    let mut folders = fs::read_dir(&scratch).unwrap().map(|entry| entry.unwrap().path());
    let has_no_finding = |folder: &Path| yaml(&folder.join("run/findings.json"))["findings"] == json!([]);
    let expects_it = |file: &Path| file.exists() && yaml(file)["expect"] == expected;
    let confirming = folders.find(|folder| expects_it(&folder.join("observed.yaml"))).unwrap();
    assert!(has_no_finding(&confirming));
    assert_eq!(yaml(&confirming.join("run/report.json"))["verdict"], "passed");
}

#[test]
#[ignore = "long tier"]
fn observe_builds_on_a_scenario_and_drafts_tests_that_pass() {
    let code = tool("import { word } from './built.js'", "return `${word} ${process.env.WHOM}`");
    let own = "subject: { source: ., build: 'echo export const word = 7 > built.js' }\nenv: { WHOM: dwarfs }";
    let own = format!("schemaVersion: 1\nname: own\ndsh: {{ version: {HOST} }}\n{own}\n");
    let plugin = Package::plugin("fixture", &code).file(SCENARIO, &own).write();
    dsh_test_in(plugin.path()).args(["init", "--observe"]).run().assert_exit(0);
    assert_eq!(fs::read_to_string(plugin.path().join(SCENARIO)).unwrap(), own);

    let observed = yaml(&plugin.path().join("observed.dsh-test.yaml"));
    assert_eq!(observed["tests"][0]["steps"], json!([{ "tool": "fixture_tool", "expect": { "equals": "7 dwarfs" } }]));
    DshTest::new().cwd(plugin.path()).args(["--config", "observed.dsh-test.yaml"]).cheap().run().assert_clean();
}

#[test]
fn a_patch_that_gives_no_rows_is_named_with_the_cause() {
    let plugin = plugin();
    let patch = plugin.path().join("cordis.patch.yml");
    fs::write(&patch, "- insert:\n  - id: a\n   name: [").unwrap();
    let run = || init(plugin.path(), &["--dsh", HOST, "--force"]);
    run().assert_exit(0).assert_says("cordis.patch.yml cannot be parsed at line 3");
    fs::remove_file(patch).unwrap();
    run().assert_exit(0).assert_says("cordis.patch.yml cannot be read");
}

#[test]
fn a_scenario_that_ends_in_yml_is_the_scenario() {
    let plugin = plugin();
    let [long, short] = [SCENARIO, "dsh-testkit.yml"].map(|name| plugin.path().join(name));
    init(plugin.path(), &["--dsh", PYPI_HOST, "--force"]).assert_exit(0);
    fs::rename(&long, &short).unwrap();
    init(plugin.path(), &[]).assert_exit(0).assert_says("dsh-testkit.yml");
    assert!(!long.exists());

    let no_engine = format!("unix://{}", plugin.path().join("absent").display());
    let run = |command: DshTest| command.env("DOCKER_HOST", &no_engine).run();
    fs::copy(&short, &long).unwrap();
    let both = "dsh-testkit.yml is not read, because dsh-testkit.yaml comes first";
    init(plugin.path(), &[]).assert_says(both);
    run(DshTest::new().cwd(plugin.path())).assert_exit(4).assert_says(both);

    fs::remove_file(&long).unwrap();
    fs::write(&short, "schemaVersion: [").unwrap();
    for command in [DshTest::new().cwd(plugin.path()), DshTest::new().arg(plugin.path())] {
        run(command).assert_exit(2).assert_says("dsh-testkit.yml:");
    }
}
