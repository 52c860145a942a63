//! Each capability, taken away from the stand-in in turn.

use crate::support::{DshTest, PYPI_HOST, Package, Plugin, Run, StandIn, assert_contains, scenario};

/// Holds the plugin that it runs.
struct Case(DshTest, Option<Plugin>);

fn corpus(name: &str) -> Case {
    Case(DshTest::scenario(name), None)
}

fn written(index_js: &str, scenario: &str) -> Case {
    let plugin = Package::plugin("fixture", index_js).scenario(scenario).write();
    Case(plugin.dsh_test(), Some(plugin))
}

fn expecting(scenario: &str) -> Case {
    written("export function apply() {}", scenario)
}

impl Case {
    fn with(self, arguments: &str) -> Self {
        Self(self.0.args(arguments.split(' ')), self.1)
    }

    fn run(self, preload: &str) -> Run {
        let Self(command, _plugin) = self;
        command.preload(preload).run()
    }
}

/// The broken plugin is one that only this capability exposes.
#[track_caller]
fn assert_safe(capability: &str, preload: &str, healthy: Case, broken: Case) {
    let run = healthy.run(preload);
    let unproved: Vec<_> = run.report()["environment"]["unproved"].as_object().unwrap().keys().cloned().collect();
    assert!(unproved.contains(&capability.to_owned()), "{unproved:?}");
    assert!(matches!(run.code, Some(0 | 4)) && run.stages_that("failed").is_empty(), "{}", run.terminal());
    run.assert_says(&format!("not proved: {}", unproved.join(", ")));
    println!("{capability}: {unproved:?} after {} ms", run.stage("install-dsh")["durationMs"]);

    let run = broken.run(preload);
    assert!(matches!(run.code, Some(1 | 4)), "{}", run.terminal());
    if run.code == Some(4) {
        run.assert_says(&format!("the capability `{capability}`"));
    }
}

macro_rules! without {
    ($($test:ident: $capability:literal, $healthy:expr, $broken:expr;)*) => {$(
        #[test]
        #[ignore = "long tier"]
        fn $test() {
            assert_safe($capability, &StandIn::without($capability).script(), $healthy, $broken);
        }
    )*};
}

const FAILING_COMMAND: &str = "export const inject = ['commands']
export function apply(ctx) { ctx.commands.register({ name: 'fails', description: 'x', handler: () => ({ kind: 'error', text: 'no' }) }) }";

without! {
    root: "root", corpus("echo-tool"), corpus("throws-at-boot");
    rows: "rows", corpus("echo-tool"), corpus("throws-at-boot");
    fibers: "fibers", corpus("echo-tool"), corpus("child-fails").with("--case register");
    logs: "logs", corpus("echo-tool"), corpus("child-fails").with("--case register");
    service_list: "service-list", corpus("echo-tool"), expecting("expect: { services: [absent] }").with("--case register");
    agents: "agents", corpus("rich-exercises"), corpus("tool-throws").with("--case exercise");
    tool_list: "tool-list", corpus("rich-exercises"), corpus("invalid-tool-schema").with("--case register");
    tool_call: "tool-call", corpus("echo-tool").with("--skip turn"), corpus("tool-throws").with("--skip turn --case exercise");
    command_list: "command-list", corpus("rich-exercises"), expecting("exercise: [{ command: /absent }]").with("--case exercise");
    command_call: "command-call", corpus("rich-exercises"), written(FAILING_COMMAND, "exercise: [{ command: /fails }]").with("--case exercise");
    skill_list: "skill-list", corpus("rich-exercises"), expecting("expect: { skills: [absent] }").with("--case register");
    turn: "turn", corpus("rich-exercises"), corpus("step-hook-throws").with("--case exercise");
    approval: "approval", corpus("rich-exercises"), corpus("approval-unanswered").with("--case exercise");
    sessions: "sessions", corpus("echo-tool"), corpus("custom-session-event").with("--case exercise");
    history: "history", corpus("echo-tool"), corpus("breaks-compaction").with("--case exercise");
    route_list: "route-list", corpus("client-ok"), corpus("route-outside-effect").with("--case exercise");
    client_list: "client-list", corpus("client-ok"), corpus("client-wrong-id").with("--case register");
    web_address: "web-address", corpus("client-ok"), corpus("client-wrong-id").with("--case register");
    fence: "fence", corpus("route-with-fence").with("--profile web"), corpus("route-without-fence").with("--case exercise");
    page: "page", corpus("client-ok"), corpus("client-wrong-id").with("--case register");
    page_faults: "page-faults", corpus("client-ok"), corpus("client-unknown-slot").with("--case register");
    tour: "tour", corpus("settings-page-ok"), corpus("settings-page-is-blank").with("--case register");
    toggle: "toggle", corpus("client-ok"), corpus("route-outside-effect").with("--case exercise");
}

/// Only a wheel lists its packages from inside the host.
#[test]
#[ignore = "long tier"]
fn package_list() {
    // A wheel serves its own files in place of Node's `fs`, so it is the manifests that are made unreadable.
    let hides_packages = "const { parse } = JSON
        JSON.parse = (...given) => (new Error().stack.includes('/kit/docker/common/') ? null : parse(...given))";
    let on_wheel = |name| corpus(name).with(&format!("--dsh {PYPI_HOST} --case install-plugin"));
    assert_safe("package-list", hides_packages, on_wheel("echo-tool"), on_wheel("duplicate-host-package"));
}

#[test]
fn a_probe_that_cannot_start_gives_its_error_and_blames_nobody() {
    let run = DshTest::scenario("throws-at-boot").on(StandIn::without("root")).run();
    assert_eq!(run.assert_exit(4).codes(), ["host.undrivable"]);
    assert_contains(&run.finding("host.undrivable").message, "the capability `root`");
    run.assert_says(r#"cannot get property "root""#);
}

#[test]
#[ignore = "long tier"]
fn a_control_whose_page_is_broken_is_measured_once() {
    let cache = tempfile::tempdir().unwrap();
    let has_measured = [(); 2].map(|()| {
        let command = DshTest::new().arg(scenario("client-ok")).on(StandIn::without("page"));
        let run = command.env("DSH_TEST_CACHE_DIR", cache.path()).case("register").run();
        assert_contains(&run.assert_exit(4).finding("browser.host-ui").message, "Please sign in");
        run.terminal().contains("booting the bare host")
    });
    assert_eq!(has_measured, [true, false]);
}
