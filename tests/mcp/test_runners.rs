//! `useCassette` from the npm package, under the real vitest and jest.

use std::os::unix::fs::symlink;
use std::process::Command;

use serde_json::Value;

use crate::desk::Desk;
use crate::support::{BINARY, agent, assert_contains, repository, script, stdout_of};

/// Each miss is swallowed, so only the helper can fail its test.
const TESTS: &str = "
const cassette = useCassette('session.jsonl')
const call = text => JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'echo', arguments: { text } } })
const overHttp = async text => (await fetch(cassette.url, { method: 'POST', body: call(text) })).text()
const onStdio = text => spawnSync(cassette.command[0], cassette.command.slice(1), { input: call(text) }).stdout.toString()
test('misses over HTTP', async () => void (await overHttp('silk')))
test('hits over HTTP', async () => expect(await overHttp('milk')).toContain('echo: milk'))
test('misses on stdio', () => void onStdio('silk'))
test('hits on stdio', () => expect(onStdio('milk')).toContain('echo: milk'))
";

fn assert_only_the_misses_fail(runner: &str, file: &str, imports: &str, command: &mut Command) {
    let desk = Desk::with_echoes(&["milk"]);
    desk.write("package.json", "{}");
    desk.write(file, format!("{imports}\n{TESTS}"));
    std::fs::create_dir(desk.path("node_modules")).unwrap();
    stdout_of(Command::new("cp").arg("-R").arg(repository().join("npm")).arg(desk.path("node_modules/dsh-test")));
    symlink(script(&format!("node_modules/{runner}")), desk.path(&format!("node_modules/{runner}"))).unwrap();

    command.arg("--outputFile=results.json").current_dir(desk.folder()).env("DSH_TEST_BINARY", BINARY);
    let output = command.output().unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    let results: Value = serde_json::from_str(&desk.read("results.json")).unwrap();
    let tests = results["testResults"][0]["assertionResults"].as_array().unwrap();
    assert_eq!(
        tests.iter().map(|test| &test["status"]).collect::<Vec<_>>(),
        ["failed", "passed"].repeat(2),
        "{results:#}"
    );
    assert_contains(&tests[0]["failureMessages"].to_string(), "/arguments/text");
}

#[test]
fn under_vitest_a_miss_fails_the_test_that_made_it() {
    let imports = "import { spawnSync } from 'node:child_process'\nimport { useCassette } from 'dsh-test/vitest'";
    let mut command = agent("node_modules/vitest/vitest.mjs");
    assert_only_the_misses_fail("vitest", "a.test.mjs", imports, command.args(["run", "--globals", "--reporter=json"]));
}

#[test]
fn under_jest_a_miss_fails_the_test_that_made_it() {
    let imports =
        "const { spawnSync } = require('node:child_process')\nconst { useCassette } = require('dsh-test/jest')";
    assert_only_the_misses_fail(
        "jest",
        "a.test.js",
        imports,
        agent("node_modules/jest/bin/jest.js").args(["--json", "--no-cache"]),
    );
}
