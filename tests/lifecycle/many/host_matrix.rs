//! Several hosts in one run.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::support::{BINARY, DshTest, HOST, PYPI_HOST, Package, Plugin, assert_contains, scenario};

const CELLS: [&str; 2] = ["hosts/0.1.0-rc.8", "hosts/pypi-0.2.1-rc.2"];

/// Its scenario lists both hosts.
fn plugin_with_a_list() -> Plugin {
    let yaml =
        format!("schemaVersion: 1\nname: both\nsubject: {{ source: . }}\ndsh: {{ version: [{HOST}, '{PYPI_HOST}'] }}");
    Package::plugin("fixture", "export function apply() {}").file("dsh-testkit.yaml", &yaml).write()
}

fn without_engine(command: DshTest) -> DshTest {
    let socket = command.scratch().join("absent.sock");
    command.env("DOCKER_HOST", format!("unix://{}", socket.display()))
}

fn column(report: &Value, key: &str) -> Value {
    report["environment"]["hosts"].as_array().unwrap().iter().map(|host| host[key].clone()).collect()
}

#[test]
#[ignore = "long tier"]
fn an_api_that_one_host_lacks_gives_a_green_cell_and_a_flagged_red_one() {
    let code = std::fs::read_to_string(scenario("removed-export").join("index.js")).unwrap();
    let plugin = Package::plugin("fixture", &code).manifest(json!({ "engines": { "dsh": ">=0.1.0-rc.8" } })).write();
    let run = plugin.dsh_test().args(["--dsh", PYPI_HOST, "--jobs", "2"]).case("boot").run();
    let report = run.assert_exit(1).report();
    assert_eq!(column(&report, "verdict"), json!(["passed", "failed"]));
    assert_eq!(column(&report, "declared"), json!([true, true]));
    let cause = run.finding("boot.import-failed").message;
    assert!(cause.starts_with(&format!("on DSH {PYPI_HOST}, ")) && cause.contains("installSettingsSection"), "{cause}");
    assert_contains(&run.finding("host.declared").message, PYPI_HOST);
    run.assert_says("failed at boot (declared)").assert_says("1 host passed, 1 failed");
    for (file, extension) in [("report.md", "md"), ("report.html", "html")] {
        CELLS.iter().for_each(|cell| assert_contains(&run.read(file), &format!("{cell}/report.{extension}")));
    }
    assert_eq!(run.read("junit.xml").matches("<testsuite ").count(), 2);

    let [green, red] = CELLS.map(|cell| run.json(&format!("{cell}/report.json")));
    assert_eq!([&green["dsh"]["version"], &red["dsh"]["version"]], [HOST, "0.2.1-rc.2"]);
    assert!(red["startedAt"].as_str() < green["endedAt"].as_str(), "the hosts did not run side by side");

    let cells = CELLS.map(|cell| run.output.join(cell));
    let compared = DshTest::new().default_output().arg("compare").args(cells).run();
    compared.assert_exit(1).assert_says("Regressed (1)").assert_says("installSettingsSection");
}

#[test]
fn a_cells_command_repeats_that_cell_alone() {
    let plugin = plugin_with_a_list();
    let run = without_engine(DshTest::new().arg(plugin.path()).args(["--repeat", "2", "--json"])).run();
    assert_eq!(serde_json::from_str::<Value>(&run.assert_exit(4).stdout).unwrap(), run.report());
    assert_eq!(column(&run.report(), "host"), json!([HOST, PYPI_HOST]));
    run.assert_says(&format!("{PYPI_HOST}, attempt 02"));
    for folder in CELLS {
        let cell = run.json(&format!("{folder}/report.json"));
        assert_eq!(run.json(&format!("{folder}/attempts/02/report.json"))["dsh"], cell["dsh"]);
        let words = shlex::split(cell["reproductionCommand"].as_str().unwrap()).unwrap();
        let again = without_engine(DshTest::new().args(&words[1..])).run().report();
        assert_eq!([&again["dsh"], &again["scenario"]], [&cell["dsh"], &cell["scenario"]]);
        assert_eq!(again["environment"].get("hosts"), None);
    }
}

#[test]
fn flags_replace_the_scenarios_list_and_a_host_counts_once() {
    let plugin = plugin_with_a_list();
    let hosts = |flags: &[&str]| without_engine(DshTest::new().arg(plugin.path()).args(flags)).run().report();
    assert_eq!(column(&hosts(&["--dsh=2.0.0", "--dsh=1.0.0", "--dsh=v2.0.0"]), "host"), json!(["2.0.0", "1.0.0"]));
    assert_eq!(hosts(&["--dsh=1.0.0", "--dsh=npm:1.0.0"])["environment"].get("hosts"), None);
}

/// A registry that never answers holds the one slot, so the second host cannot have started.
#[test]
fn hosts_share_the_bound_on_jobs_and_an_interruption_leaves_every_report() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let command = DshTest::new().args(["fixture@1.0.0", "--dsh", HOST, "--dsh", PYPI_HOST, "--jobs", "1"]);
    let command = command.own_cache().env("npm_config_registry", format!("http://{}/", silent.local_addr().unwrap()));
    let running = without_engine(command).spawn();
    let _held = silent.accept().unwrap();
    assert!(running.output().join(CELLS[0]).exists() && !running.output().join(CELLS[1]).exists());
    running.signal("INT");
    let run = running.finish();
    assert_eq!(column(&run.assert_exit(3).report(), "cause"), Value::from(vec!["the run was interrupted"; 2]));
}

#[test]
fn a_shell_needs_one_host() {
    let plugin = plugin_with_a_list();
    let run = without_engine(DshTest::new().arg(plugin.path()).arg("--shell-on-failure")).run();
    assert!(!run.assert_exit(2).assert_says("needs one host").has_report());
}

#[test]
fn the_agents_tool_answers_for_every_host_of_a_scenario() {
    let plugin = plugin_with_a_list();
    let mut command = Command::new(BINARY);
    let no_engine = format!("unix://{}", plugin.path().join("absent.sock").display());
    command.arg("tool").current_dir(plugin.path()).env("DOCKER_HOST", no_engine);
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut held_open = child.stdin.take().unwrap();
    writeln!(held_open, "{}", json!({ "confirm": true, "config": "dsh-testkit.yaml" })).unwrap();
    let answer: Value = serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap();
    assert_contains(answer["summary"].as_str().unwrap(), "0 hosts passed, 2 unsupported");
    assert_contains(answer["diagnostics"].as_str().unwrap(), &format!("on DSH {PYPI_HOST}, no Docker engine"));
    assert!(std::path::Path::new(answer["reportPath"].as_str().unwrap()).is_file());
}
