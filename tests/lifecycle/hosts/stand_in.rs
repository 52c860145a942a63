//! The stand-in: a simulation of the API of newer hosts. The corpus, the bridge and parity also run on it.

use crate::support::{DshTest, Package, StandIn, assert_contains, tool};

#[test]
#[ignore = "long tier"]
fn echo_tool_passes_with_and_without_a_turn() {
    let run = DshTest::scenario("echo-tool").on(StandIn::NEWEST).run();
    let environment = &run.assert_clean().assert_says("not as its users have it").report()["environment"];
    assert!(environment["unproved"].is_null(), "{environment}");
    DshTest::scenario("echo-tool").on(StandIn::NEWEST).args(["--skip", "turn"]).no_copies().run().assert_clean();
}

#[test]
#[ignore = "long tier"]
fn a_client_with_a_wrong_id_fails_behind_the_login() {
    let run = DshTest::scenario("client-wrong-id").on(StandIn::NEWEST).case("register").run();
    assert_eq!(run.assert_exit(1).codes(), ["browser.load-failed"]);
}

#[test]
#[ignore = "long tier"]
fn a_healthy_client_and_its_route_pass_behind_the_login() {
    DshTest::scenario("client-ok").on(StandIn::NEWEST).run().assert_clean();
}

#[test]
#[ignore = "long tier"]
fn tools_are_called_through_the_executor_of_0_2_2() {
    DshTest::scenario("echo-tool").on(StandIn::EXECUTOR).args(["--skip", "turn"]).no_copies().run().assert_clean();
    let run = DshTest::scenario("tool-throws").on(StandIn::EXECUTOR).args(["--skip", "turn"]).case("exercise").run();
    assert_contains(&run.assert_exit(1).finding("exercise.failed").message, "widget index is missing");
}

#[test]
#[ignore = "long tier"]
fn the_stand_in_really_hides_the_old_api() {
    let body = "let root; try { root = ctx.root } catch {}; return `${typeof root} ${typeof ctx.tools.schemas}`";
    let expecting = |answer: &str| {
        let scenario = format!("exercise: [{{ tool: fixture_tool, expect: {{ equals: {answer} }} }}]");
        Package::plugin("fixture", &tool("", body)).scenario(&scenario).write()
    };
    expecting("object function").dsh_test().cheap().case("exercise").run().assert_clean();
    expecting("undefined undefined").dsh_test().on(StandIn::NEWEST).cheap().case("exercise").run().assert_clean();
}
