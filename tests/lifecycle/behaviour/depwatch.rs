//! `scenarios/depwatch`, a TypeScript plugin, as it is and with one bug planted at a time.

use std::fs;

use serde_json::{Value, json};

use super::tests_of;
use crate::support::{DshTest, HOST, PYPI_HOST, Run, assert_contains, files_under, scenario};

const TESTS: &str = "test/behaviour.dsh-test.yaml";

fn passes_with_coverage(host: &str) {
    let command = DshTest::new().cwd(scenario("depwatch")).args(["--config", TESTS, "--dsh", host, "--coverage"]);
    let run = command.cheap().case("exercise").run();
    let tests = tests_of(run.assert_clean());
    assert!(tests.len() == 7 && tests.iter().all(|test| test.starts_with("passed ")), "{tests:?}");
    assert_contains(&run.read("junit.xml"), r#"name="explains a rate limit""#);
    assert_contains(&run.read("evidence/exercise-test-02.json"), "https://api.depwatch.invalid/v1/packages/busy");

    let lcov = run.read("lcov.info");
    let is_hit = |file: &str, line: u32| {
        let record = lcov.split("end_of_record").find(|it| it.contains(&format!("SF:{file}\n"))).expect(file);
        !record.lines().find(|it| it.starts_with(&format!("DA:{line},"))).expect(record).ends_with(",0")
    };
    // A migration in one test, a form in the browser, and a method that nothing calls.
    let hits = [is_hit("src/store.ts", 31), is_hit("src/client/index.tsx", 26), is_hit("src/store.ts", 49)];
    assert_eq!(hits, [true, true, false]);
}

#[test]
#[ignore = "long tier"]
fn its_tests_pass() {
    passes_with_coverage(HOST);
}

#[test]
#[ignore = "long tier"]
fn its_tests_pass_on_the_newer_host() {
    passes_with_coverage(PYPI_HOST);
}

/// The run of a copy in which `old` has become `new`, and the place of the change.
fn planted(host: &str, (file, old, new): (&str, &str, &str), args: &[&str]) -> (Run, Value) {
    let (command, mut line) = (DshTest::new(), 0);
    let copy = command.scratch().join("depwatch");
    for (path, bytes) in files_under(&scenario("depwatch")) {
        let mut text = String::from_utf8(bytes).unwrap();
        if path == file {
            line = text.split_once(old).expect(old).0.matches('\n').count() + 1;
            text = text.replace(old, new);
        }
        fs::create_dir_all(copy.join(&path).parent().unwrap()).unwrap();
        fs::write(copy.join(path), text).unwrap();
    }
    (command.cwd(copy).args(["--config", TESTS, "--dsh", host]).no_copies().args(args).run(), json!([file, line]))
}

/// Where the first finding with this code points, under `location` or `scenario`.
fn place(run: &Run, code: &str, key: &str) -> Value {
    run.finding(code);
    let findings = run.json("findings.json");
    let place = &findings["findings"].as_array().unwrap().iter().find(|it| it["code"] == code).unwrap()[key];
    run.assert_says(&format!("{}:{}:", place["file"].as_str().unwrap_or("no place"), place["line"]));
    json!([place["file"], place["line"]])
}

/// Each row is a bug, the flags that reach it, and the finding that must name its line.
macro_rules! bugs {
    ($($name:ident: $bug:expr, $args:expr, $code:expr;)*) => {$(
        #[test]
        #[ignore = "long tier"]
        fn $name() {
            for host in [HOST, PYPI_HOST] {
                let (run, changed) = planted(host, $bug, &$args);
                assert_eq!(place(&run, $code, "location"), changed, "{host}");
                assert_contains(&run.read("report.sarif"), &format!(r#""uri": {}"#, changed[0]));
            }
        }
    )*};
}

const ROUTES: &str = "export function registerRoutes(ctx: Context, store: Store): void {";
const SAVED: &str = "renameSync(`${this.file}.tmp`, this.file)";
const NO_TESTS: [&str; 2] = ["--skip", "tests"];

bugs! {
    a_throw_in_apply: ("src/index.ts", "new Store()", "(config as any).store.open() as Store"), ["--case", "boot"], "boot.row-failed";
    a_throw_in_a_tool: ("src/api.ts", "answer.package.", "(answer as any).data."), ["--test", "major"], "exercise.failed";
    a_throw_in_a_hook: ("src/index.ts", "call.arguments", "(call as any).args"), ["--test", "pins"], "exercise.mismatch";
    a_throw_in_a_command: ("src/index.ts", "text: pinned().join(', ')", "text: pinned()[5]!.trim()"), NO_TESTS, "exercise.failed";
    a_throw_in_a_route: ("src/web.ts", "site'] !==", "site']!.toString() !=="), ["--test", "refuses"], "http.mismatch";
    a_throw_in_a_timer: ("src/store.ts", SAVED, "setTimeout(() => (this as any).flush())"), NO_TESTS, "linger.crashed";
    a_throw_in_the_browser: ("src/client/index.tsx", "{each.version}", "{(each as any).release.version}"), ["--test", "Settings"], "browser.slot-error";
    a_request_to_the_wrong_path: ("src/api.ts", "/packages/", "/package/"), ["--test", "major"], "mock.unmatched";
    a_file_left: ("src/store.ts", SAVED, &format!("{SAVED}; writeFileSync(join(homedir(), 'backup'), '')")), NO_TESTS, "residue.file";
    an_interval_left: ("src/index.ts", "new Store()", "new Store(); setInterval(() => store.list(), 60_000).unref()"), NO_TESTS, "toggle.resource-leak";
    a_process_left: ("src/web.ts", ROUTES, &format!("import {{ spawn }} from 'node:child_process'; {ROUTES} spawn('sleep', ['99'], {{ detached: true }}).unref()")), NO_TESTS, "residue.process";
    a_port_left: ("src/web.ts", ROUTES, &format!("import {{ createServer }} from 'node:http'; {ROUTES} createServer().listen(4587, '127.0.0.1')")), NO_TESTS, "toggle.resource-leak";
}

#[test]
#[ignore = "long tier"]
fn a_wrong_value_names_the_scenarios_line() {
    let bug = ("src/tools.ts", "diff(watch.version,", "diff(latest,");
    let (run, _) = planted(HOST, bug, &["--test", "major", "--test", "starts empty"]);
    assert_eq!(place(run.assert_exit(1), "exercise.mismatch", "scenario"), json!([TESTS, 21]));
    let tests = tests_of(&run);
    assert_eq!([0, 1, 2].map(|index| tests[index].split(' ').next().unwrap()), ["failed", "skipped", "passed"]);
    assert_contains(&run.read("report.sarif"), &format!(r#""uri": "{TESTS}""#));
    assert_contains(&run.read("report.html"), "Requests to the mocks");
}
