//! Companions on real hosts.

use serde_json::json;

use crate::support::{DshTest, HOST, PYPI_HOST, Package, assert_contains, tool};

/// Tarballs spare the time of packing.
fn run_with(subject: &Package, companions: &[&Package], host: &str) -> DshTest {
    let command = DshTest::new().args(["--dsh", host]);
    let save = |index: usize, package: &Package| {
        let path = command.scratch().join(format!("{index}.tgz"));
        std::fs::write(&path, package.tarball()).unwrap();
        path.display().to_string()
    };
    let flags = companions.iter().zip(1..).map(|(package, index)| format!("--with={}", save(index, package)));
    let words: Vec<_> = flags.chain([save(0, subject)]).collect();
    command.args(words)
}

#[test]
fn two_plugins_that_provide_one_service_pass_alone_and_fail_together() {
    let [notes, store] = ["notes", "store"]
        .map(|name| Package::plugin(name, "export function apply(ctx) { ctx.provide('memory', {}) }"));
    run_with(&notes, &[], HOST).cheap().case("boot").run().assert_clean();

    // One host gives up at the collision, and the other carries on without the row.
    for host in [HOST, PYPI_HOST] {
        let run = run_with(&notes, &[&store], host).cheap().case("boot").run();
        run.assert_exit(1).assert_says("notes and the companion store both claim the service memory");
        assert_eq!(run.codes(), ["companion.collision"]);
        // That stage is where the companion ran alone.
        assert_eq!(run.stage("install-plugin")["status"], "passed");
    }
}

#[test]
#[ignore = "long tier"]
fn a_collision_of_row_tool_or_route_names_both() {
    const ROUTE: &str = "export const inject = ['webServer']
export function apply(ctx) { ctx.effect(() => ctx.webServer.register({ kind: 'exact', path: '/memo', handler() {} })) }";
    let same_row = |name: &str| {
        let patch = format!("- insert: [{{ id: memo, name: {name} }}]");
        Package::plugin(name, "export function apply() {}").file("cordis.patch.yml", &patch)
    };
    let names = ["notes", "store"];
    for host in [HOST, PYPI_HOST] {
        for ([notes, store], claim) in [
            (names.map(same_row), "memo"),
            (names.map(|name| Package::plugin(name, &tool("", "return 'ok'"))), "the tool fixture_tool"),
            (names.map(|name| Package::plugin(name, ROUTE)), "/memo"),
        ] {
            let run = run_with(&notes, &[&store], host).cheap().case("boot").run();
            let message = run.assert_exit(1).finding("companion.collision").message;
            assert_contains(&message, "notes and the companion store both claim");
            assert_contains(&message, claim);
        }
    }
}

#[test]
#[ignore = "long tier"]
fn a_companion_that_fails_by_itself_is_named_and_gives_no_verdict() {
    let broken = "export function apply() { console.log(process.env); throw new Error('no database') }";
    let (notes, store) = (Package::plugin("notes", &tool("", "return 'ok'")), Package::plugin("store", broken));
    let run = run_with(&notes, &[&store], HOST).arg("--strict").run();
    assert_eq!(run.assert_exit(4).codes(), ["companion.failed"]);
    let message = run.finding("companion.failed").message;
    assert_contains(&message, "the companion store fails without the plugin");
    assert_contains(&message, "no database");
    assert_eq!(run.stages_that("failed"), [""; 0]);
}

const UNTIDY_STORE: &str = "
import { spawn } from 'node:child_process'
import { appendFileSync, mkdirSync, writeFileSync } from 'node:fs'
export function apply(ctx, { folder }) {
  const data = `${process.env.HOME}/.dsh/${folder.toLowerCase()}`
  mkdirSync(data, { recursive: true })
  appendFileSync(`${process.env.HOME}/.bashrc`, '# store\\n')
  spawn('sleep', ['300'], { detached: true, stdio: 'ignore' }).unref()
  fetch('http://store.invalid/').catch(() => {})
  ctx.provide('memory', { save: name => writeFileSync(`${data}/${name}`, '') })
}";

const NOTES: &str = "
import { writeFileSync } from 'node:fs'
export const inject = ['memory']
export function apply(ctx) {
  ctx.memory.save('note')
  writeFileSync(`${process.env.HOME}/.dsh/notes.log`, '')
  ctx.provide('notes', {})
}";

#[test]
#[ignore = "long tier"]
fn a_prerequisites_traces_are_its_own_and_it_outlives_the_plugin() {
    let store = Package::plugin("store", UNTIDY_STORE).write();
    let scenario = format!(
        "with: {}\nconfig: {{ store: {{ folder: Store }} }}\nobservers: {{ network: required }}",
        json!(store.path())
    );
    let notes = Package::plugin("notes", NOTES).scenario(&scenario).write();
    let run = notes.dsh_test().cheap().arg("--strict").run();

    // Only the plugin's own file is held against it.
    assert_eq!(run.assert_exit(1).codes(), ["residue.file"], "{}", run.terminal());
    assert_contains(&run.finding("residue.file").message, "$DSH_HOME/notes.log");
    let inventory = &run.report()["environment"]["inventory"];
    assert_eq!([&inventory["rows"], &inventory["services"]], [&json!(["notes"]); 2]);
    let traces = run.read("evidence/install-plugin-companions.json");
    assert_contains(&traces, "sleep 300");
    assert_contains(&traces, "store.invalid");
    let reboot = run.stage("reboot");
    assert_eq!(reboot["status"], "passed");
    assert_contains(&reboot["assertions"].to_string(), "reboot.companions");
}
