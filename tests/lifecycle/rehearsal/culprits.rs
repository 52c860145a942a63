//! Who is blamed when a profile fails as it is.

use super::{PLAIN, cause, plugin, rehearsal, table};
use crate::support::{HOST, Package, UserHome, assert_contains, scenario};

#[test]
#[ignore = "long tier"]
fn a_fault_that_names_nobody_is_found_among_sixteen_plugins_in_ten_boots() {
    let home = UserHome::new();
    let body = |number| if number == 11 { "process.exit(3)" } else { "" };
    let specs: Vec<_> = (1..=16).map(|number| home.tarball(&plugin(&format!("p{number:02}"), body(number)))).collect();
    home.install(HOST, PLAIN, &specs);
    home.write(".dsh/cordis.patch.yml", "- id: p02\n  config: { colour: red }\n");
    home.write(".dsh/.credentials.yaml", "OTHER_API_KEY: 7c1d0e55aa90\n");
    let run = home.rehearse(HOST).run();
    let broken: Vec<_> =
        table(run.assert_exit(1)).into_iter().filter(|row| !row.ends_with("works, works, -")).collect();
    assert_eq!(broken, ["p11: broken, broken, remove it"]);
    assert_contains(&cause(&run, "p11"), "exited with code 3");
    let is_boot = |path: &&str| path.ends_with("-boot.stderr.log") || path.ends_with("-restart.stderr.log");
    let report = run.report();
    let logs = report["artifacts"].as_array().unwrap().iter().filter_map(|it| it.as_str());
    let boots = logs.filter(|path| path.contains("trial-")).filter(is_boot).count();
    assert!(boots <= 10 && rehearsal(&run)["boots"] == boots, "{boots} boots");
}

#[test]
#[ignore = "long tier"]
fn what_the_sandbox_lacks_is_not_judged_and_a_prerequisite_is_not_blamed() {
    let home = UserHome::new();
    let needing = |name: &str, service: &str, body: &str| {
        Package::plugin(name, &format!("export const inject = ['{service}']\nexport function apply() {{ {body} }}"))
    };
    let plugins = [
        needing("a-careless", "memory", "process.exit(5)"),
        plugin("b-memory", "ctx.provide('memory', {})"),
        plugin(
            "c-says-so",
            "if (!process.env.SEARCH_API_KEY) throw new Error('set an API key first'); ctx.provide('finder', {})",
        ),
        plugin("d-says-nothing", "process.env.MAPS_TOKEN.trim()"),
        needing("e-follows", "finder", ""),
        Package::plugin("e-imports", "import 'f-turned-off'\nexport function apply() {}"),
        plugin("f-turned-off", "throw new Error('it is off')"),
    ];
    home.install(HOST, PLAIN, &plugins.each_ref().map(|it| home.tarball(it)));
    home.write(".dsh/.credentials.yaml", "MAPS_TOKEN: 7c1d0e55aa90\n");
    home.write(".dsh/profiles/work/own.mjs", "export function apply() {}");
    let patch = "- { id: f-turned-off, disabled: true }\n- insert: [{ id: own, name: ./own.mjs }]\n";
    home.write(".dsh/profiles/work/cordis.patch.yml", patch);
    let run = home.rehearse(HOST).run();
    let expected = [
        "a-careless: broken, broken, remove it",
        "b-memory: works, works, -",
        "c-says-so: not-judged, not-judged, -",
        "d-says-nothing: not-judged, not-judged, -",
        "e-follows: not-judged, not-judged, -",
        "e-imports: works, works, -",
        "f-turned-off: off, off, -",
        "profile patch, line 2 (own): not-judged, not-judged, -",
    ];
    assert_eq!(table(run.assert_exit(1)), expected);
}

#[test]
#[ignore = "long tier"]
fn faults_in_a_turn_in_the_page_and_at_a_restart_are_each_found() {
    let home = UserHome::new();
    let second_start = "import { existsSync, writeFileSync } from 'node:fs'\nconst mark = `${process.env.HOME}/started`
        export function apply() { if (existsSync(mark)) throw new Error('stale state'); writeFileSync(mark, '') }";
    let mut specs = vec![home.tarball(&Package::plugin("second-start", second_start))];
    for name in ["client-ok", "client-slot-throws", "step-hook-throws"] {
        crate::support::stdout_of(std::process::Command::new("cp").arg("-R").arg(scenario(name)).arg(home.path(name)));
        specs.push(format!("file:{}", home.path(name).display()));
    }
    home.install(HOST, "web", &specs);
    let run = home.rehearse(HOST).run();
    let expected = [
        "case-client-ok: works, works, -",
        "case-client-slot-throws: broken, broken, remove it",
        "case-step-hook-throws: broken, broken, remove it",
        "second-start: broken, broken, remove it",
    ];
    assert_eq!(table(run.assert_exit(1)), expected);
    assert_eq!(run.codes(), ["turn.failed", "browser.slot-error", "boot.row-failed"]);
    assert_contains(&cause(&run, "second-start"), "after a restart");
}
