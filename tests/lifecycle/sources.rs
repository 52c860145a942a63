//! Each kind of source, builds while packing, and pnpm's install policies.

use std::path::Path;
use std::process::Command;

use chrono::TimeDelta;
use serde_json::json;

use crate::support::{DshTest, HOST, Package, Plugin, Registry, Run, assert_contains, files_under, stdout_of, tool};

const EXPECT_GREETING: &str = "exercise: [{ tool: fixture_tool, expect: { equals: hello } }]";

fn greeter() -> String {
    tool("", "return 'hello'")
}

/// Runs a source under a scenario that lies elsewhere.
fn run_source(source: &str, yaml: &str, flags: impl FnOnce(DshTest) -> DshTest) -> Run {
    let cwd = Package::library("elsewhere", "").scenario(yaml).write();
    flags(DshTest::new().cwd(cwd.path()).arg(source).cheap()).run()
}

fn git(repository: &Path, args: &[&str]) -> String {
    let identity = ["-c", "user.name=fixture", "-c", "user.email=fixture@git.invalid"];
    let mut command = Command::new("git");
    command.env("GIT_CONFIG_GLOBAL", "/dev/null").current_dir(repository);
    stdout_of(command.args(identity).args(args))
}

/// Commits all that is not ignored, and returns the spec that pins it.
fn commit(plugin: &Plugin) -> String {
    for args in ["init -q", "add -A", "commit -qm fixture"] {
        git(plugin.path(), &args.split(' ').collect::<Vec<_>>());
    }
    format!("git+file://{}#{}", plugin.path().display(), git(plugin.path(), &["rev-parse", "HEAD"]))
}

#[test]
fn a_tarball_passes() {
    let file = tempfile::Builder::new().suffix(".tgz").tempfile().unwrap();
    std::fs::write(&file, Package::plugin("fixture", &greeter()).tarball()).unwrap();
    let run = run_source(file.path().to_str().unwrap(), EXPECT_GREETING, |command| command);
    let subject = &run.assert_clean().report()["subject"];
    assert_eq!([&subject["kind"], &subject["packageName"]], ["tarball", "fixture"]);
}

#[test]
fn a_pinned_commit_passes_whatever_came_after_it() {
    let plugin = Package::plugin("fixture", &greeter()).write();
    let spec = commit(&plugin);
    std::fs::write(plugin.path().join("index.js"), "throw new Error('a later commit')").unwrap();
    commit(&plugin);
    let run = run_source(&spec, EXPECT_GREETING, |command| command);
    let subject = &run.assert_clean().report()["subject"];
    assert_eq!([&subject["kind"], &subject["gitCommit"]], ["git", spec.split_once('#').unwrap().1]);
}

fn built_into_an_ignored_folder() -> Package {
    Package::plugin("fixture", &greeter())
        .manifest(json!({ "main": "dist/index.js", "files": ["dist", "cordis.patch.yml"] }))
        .file(".gitignore", "dist\n")
}

#[test]
fn a_commit_that_lacks_its_entry_point_fails_though_the_checkout_has_it() {
    let plugin = built_into_an_ignored_folder().file("dist/index.js", &greeter()).write();
    let run = run_source(&commit(&plugin), "", |command| command.case("package"));
    let finding = run.assert_exit(1).finding("tarball.missing-entry");
    assert_contains(&finding.message, "dist/index.js");
    assert_contains(&finding.fix, "prepare");
}

#[test]
#[ignore = "long tier"]
fn a_commit_that_builds_in_prepare_passes_and_needs_approval() {
    let scripts = json!({ "scripts": { "prepare": "mkdir -p dist && cp index.js dist" } });
    let plugin = built_into_an_ignored_folder().manifest(scripts).write();
    let run = run_source(&commit(&plugin), EXPECT_GREETING, |command| command);
    assert_eq!(run.assert_exit(0).codes(), ["install.needs-approval"]);
    assert_contains(&run.finding("install.needs-approval").fix, r#"allowBuilds: { "fixture"#);
    assert_eq!(run.json("evidence/cleanup-network.json")["hosts"], json!([]), "the build goes round the gateway");
}

/// Defines `search`, which lists the places in the sandbox that hold a text. It gets the text reversed.
const SEARCH: &str = r"
import { readdirSync, readFileSync, statSync } from 'node:fs'

const attempt = (action, fallback) => { try { return action() } catch { return fallback } }
const walk = folder => attempt(() => readdirSync(folder, { withFileTypes: true }), []).flatMap(entry => {
  const path = `${folder}/${entry.name}`
  return entry.isDirectory() ? walk(path) : entry.isFile() ? [path] : []
})

function search(reversed) {
  const text = [...reversed].reverse().join('')
  const mounts = readFileSync('/proc/mounts', 'utf8').trim().split('\n').map(line => line.split(' '))
  const writable = mounts.filter(([, , type, options]) => type === 'tmpfs' && options.startsWith('rw'))
  const folders = writable.map(([, path]) => path).filter(path => statSync(path).isDirectory())
  const pids = readdirSync('/proc').filter(name => /^\d+$/.test(name))
  const files = [...folders.flatMap(walk), ...pids.flatMap(pid => [`/proc/${pid}/environ`, `/proc/${pid}/cmdline`])]
  const found = files.filter(path => attempt(() => readFileSync(path).includes(text), false))
  return JSON.stringify(process.env).includes(text) ? [...found, 'process.env'] : found
}";

#[test]
fn a_private_npm_package_passes_and_its_token_stays_outside() {
    let [token, decoy] = ["token", "decoy"].map(|kind| format!("{kind}-{:032x}", fastrand::u128(..)));
    let reverse = |text: &str| text.chars().rev().collect::<String>();
    // The decoy proves that the search finds what is there.
    let body = format!(
        "const [token, decoy] = [search('{}'), search('{}')]
        const blind = ['decoy.txt', '/environ', 'process.env'].filter(end => !decoy.some(path => path.endsWith(end)))
        return JSON.stringify({{ token, blind }})",
        reverse(&token),
        reverse(&decoy)
    );
    let registry = Registry::start();
    registry.require_token(&token);
    registry.log_in(&token);
    let name = registry.name("fixture");
    registry.publish(&Package::plugin(&name, &tool(SEARCH, &body)).file("decoy.txt", &decoy));

    let exercise = json!([{ "tool": "fixture_tool", "expect": { "equals": r#"{"token":[],"blind":[]}"# } }]);
    let yaml = format!("env: {{ DECOY: {decoy} }}\nexercise: {exercise}");
    let run =
        run_source(&format!("{name}@1.0.0"), &yaml, |command| command.registry(&registry).env("NPM_TOKEN", &token));
    assert_eq!(run.assert_clean().report()["subject"]["kind"], "npm");
    assert!(registry.requests().iter().any(|request| request.is_tarball() && request.authorization.is_some()));
    assert!(!run.terminal().contains(&token));
    for (path, bytes) in files_under(&run.output) {
        assert!(!String::from_utf8_lossy(&bytes).contains(&token), "{path} holds the token");
    }
}

#[test]
fn a_mutable_source_is_tested_and_then_unsupported() {
    let registry = Registry::start();
    let name = registry.name("fixture");
    registry.publish(&Package::plugin(&name, &greeter()));
    let command = DshTest::new().args([&format!("{name}@latest"), "--dsh", HOST, "--allow-mutable-source"]);
    let run = command.registry(&registry).case("install-plugin").run();
    assert_eq!(run.assert_exit(4).codes(), ["source.mutable"]);
    assert_eq!(run.stage("install-plugin")["status"], "passed");
    let subject = &run.report()["subject"];
    assert_eq!(json!([subject["mutable"], subject["packageVersion"]]), json!([true, "1.0.0"]));
}

/// Packs a project whose build names the package manager and the version of its devDependency in a file.
fn files_built_with(lockfile: impl FnOnce(&Registry, &Package) -> Option<String>) -> String {
    let registry = Registry::start();
    let name = registry.name("builder");
    let build = "import { mkdirSync, writeFileSync } from 'node:fs'
        mkdirSync('dist')
        writeFileSync('dist/index.js', 'export function apply() {}')
        writeFileSync(`dist/${process.env.npm_config_user_agent.split('/')[0]}-with-VERSION`, '')";
    let [old, new] = ["1.0.0", "1.1.0"].map(|version| {
        Package::library(&name, &build.replace("VERSION", version)).manifest(json!({ "version": version }))
    });
    registry.publish(&old);
    registry.publish(&new);

    let mut project = built_into_an_ignored_folder()
        .manifest(json!({ "scripts": { "prepack": "node build.js" }, "devDependencies": { &name: "^1.0.0" } }))
        .file("build.js", &format!("import '{name}'"));
    if let Some(text) = lockfile(&registry, &old) {
        project = project.file("pnpm-lock.yaml", &text);
    }
    let plugin = project.write();
    let before = files_under(plugin.path());
    let run = plugin.dsh_test().registry(&registry).case("package").run();
    assert_eq!(files_under(plugin.path()), before, "the checkout changed");
    run.assert_clean().read("evidence/package-files.json")
}

#[test]
fn npm_installs_what_the_build_needs() {
    assert_contains(&files_built_with(|_, _| None), "dist/npm-with-1.1.0");
}

#[test]
fn pnpm_installs_what_its_lockfile_pins() {
    let files = files_built_with(|registry, pinned| {
        let (name, integrity) = (registry.name("builder"), pinned.integrity());
        Some(format!(
            "lockfileVersion: '9.0'
settings: {{ autoInstallPeers: true, excludeLinksFromLockfile: false }}
importers:
  .:
    devDependencies:
      '{name}': {{ specifier: ^1.0.0, version: 1.0.0 }}
packages:
  '{name}@1.0.0':
    resolution: {{ integrity: {integrity} }}
snapshots:
  '{name}@1.0.0': {{}}
"
        ))
    });
    assert_contains(&files, "dist/pnpm-with-1.0.0");
}

/// A plugin whose tool returns the default export of a dependency.
fn dependent_on(name: &str) -> Plugin {
    Package::plugin("fixture", &tool(&format!("import text from '{name}'"), "return text"))
        .manifest(json!({ "dependencies": { name: "1.0.0" } }))
        .scenario(EXPECT_GREETING)
        .write()
}

#[test]
fn a_dependency_with_an_install_script_is_approved_and_the_remedy_given() {
    let registry = Registry::start();
    let name = registry.name("native");
    let scripts = json!({ "scripts": { "postinstall": r#"echo "export default 'hello'" >built.js"# } });
    registry.publish(&Package::library(&name, "export { default } from './built.js'").manifest(scripts));
    let plugin = dependent_on(&name);
    let run = plugin.dsh_test().registry(&registry).cheap().run();
    assert_eq!(run.assert_exit(0).codes(), ["install.needs-approval"]);
    let fix = run.finding("install.needs-approval").fix;
    assert_contains(&fix, "$DSH_HOME/profiles/dsh-testkit/pnpm-workspace.yaml");
    assert_contains(&fix, &format!(r#"allowBuilds: {{ "{name}": true }}"#));
}

#[test]
#[ignore = "long tier"]
fn only_a_dependency_that_is_minutes_old_is_called_fresh() {
    let registry = Registry::start();
    let (fresh, old) = (registry.name("fresh"), registry.name("old"));
    registry.publish(&Package::library(&old, "export default 'hello'"));
    let library = Package::library(&fresh, &format!("export {{ default }} from '{old}'"));
    registry.publish_aged(&library.manifest(json!({ "dependencies": { &old: "1.0.0" } })), TimeDelta::minutes(5));
    let plugin = dependent_on(&fresh);
    let run = plugin.dsh_test().registry(&registry).cheap().run();
    assert_eq!(run.assert_exit(0).codes(), ["install.fresh-dependency"], "{}", run.terminal());
    let message = run.finding("install.fresh-dependency").message;
    assert_contains(&message, &format!("{fresh}@1.0.0"));
    assert!(!message.contains(&old), "{message}");
}
