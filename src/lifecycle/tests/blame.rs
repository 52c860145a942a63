//! A fault is reported once, by its cause.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::edits::{ROW, busy, call, change, row, stalling, then, throw};
use super::play::{Play, echo};
use crate::dsh::Habit;
use crate::report::StageId;
use crate::sandbox::backend::fake::Then;
use crate::support::diagnostic::{Code, Verdict};

#[test]
fn a_request_that_fails_while_the_host_goes_down_is_no_fault_of_its_own() {
    let plays = [
        echo().edit("boot/takeTurn", throw("the host has no `sessions` service")),
        echo().reply("boot/takeTurn", json!({ "turnError": { "message": "aborted" } })),
        echo().reply("boot/takeTurn", json!({ "result": null })),
    ];
    for play in plays {
        let findings = play.edit("boot/takeTurn", then(Then::DieSoon)).run().findings;
        let errors: Vec<_> = findings.iter().filter(|it| it.stage == StageId::Exercise).map(|it| it.code).collect();
        assert_eq!(errors, [Code::LingerCrashed]);
    }
}

fn errors(play: Play) -> Vec<Code> {
    play.run().findings.iter().filter(|it| it.is_error()).map(|it| it.code).collect()
}

fn starved(play: Play) -> Play {
    play.edit("*/processorShare", |answer| answer.reply = json!(0.03))
}

#[test]
fn no_failure_on_a_starved_machine_is_the_plugins_or_the_hosts() {
    let plays = [
        echo().reply("add", json!({ "code": null, "timedOut": true })),
        echo().edit("boot/settle", then(Then::Hang)),
        echo().edit("boot/settle", then(Then::Hang)).scenario(json!({ "timeouts": { "overallMs": 5000 } })),
        echo()
            .edit("boot/settle", then(Then::Hang))
            .scenario(json!({ "expect": { "boot": "failure" }, "exercise": [] })),
        echo().edit("control-boot/settle", then(Then::Hang)).with(|play| play.control = None),
        row(json!({ "state": "failed", "error": "no connection within 5 s" })),
        call(json!({ "timedOut": true })),
        echo().edit("boot/shutDown", then(Then::Hang)),
        echo().edit(
            "restart/processes",
            super::edits::add("", json!({ "pid": 9, "parent": 1, "command": "slow to end" })),
        ),
    ];
    for (index, play) in plays.into_iter().enumerate() {
        assert_eq!(errors(starved(play)), [Code::MachineStarved], "{index}");
    }
    assert_eq!(errors(starved(echo())), []);
}

#[test]
fn a_timeout_or_a_shortage_is_the_plugins_only_if_the_bare_host_boots_now() {
    let hangs = || echo().edit("boot/settle", then(Then::Hang));
    assert_eq!(errors(hangs()), [Code::BootTimeout]);
    assert_eq!(errors(hangs().edit("bare-boot/settle", then(Then::Hang))), [Code::MachineStarved]);

    let finds_no_room = || echo().fail("add", "Error: ENOSPC: no space left on device");
    assert_eq!(errors(finds_no_room()), [Code::InstallFailed]);
    assert_eq!(errors(finds_no_room().fail("bare-create-profile", "Error: ENOSPC")), [Code::MachineStarved]);
}

#[test]
fn an_attempt_that_fails_after_a_stall_is_made_again() {
    let stalls_once = |play: Play| {
        let has_stalled = AtomicBool::new(false);
        play.edit("boot/takeTurn", move |answer| {
            if !has_stalled.swap(true, Ordering::SeqCst) {
                (answer.then, answer.reply["timedOut"]) = (Then::Stall, true.into());
            }
        })
    };
    assert_eq!(stalls_once(echo()).run().report.verdict, Verdict::Passed);
    assert_eq!(errors(stalls_once(echo().edit("boot/shutDown", then(Then::Hang)))), [Code::DisposeStuck]);
}

#[test]
fn a_host_that_the_scenarios_variables_break_is_bad_input() {
    let play = echo().scenario(json!({ "env": { "MODE": "odd" } })).edit("control-boot/settle", then(Then::Crash));
    assert_eq!(errors(play.with(|play| play.knows_env = false)), [Code::InputInvalid]);
}

#[test]
fn a_starved_machine_is_named_in_the_place_of_a_warning_of_slowness() {
    for play in [busy(), stalling()] {
        let found: Vec<_> = starved(play).run().findings.iter().map(|it| (it.code, it.is_error())).collect();
        assert_eq!(found, [(Code::MachineStarved, false)]);
    }
}

/// The plugin's row fails in each sandbox of whose boot command this holds.
fn fails_where(holds: impl Fn(&serde_json::Value) -> bool + Send + Sync + 'static) -> Play {
    let fails = Arc::new(AtomicBool::new(false));
    let noted = Arc::clone(&fails);
    echo().edit_by_request("boot", move |_, request| noted.store(holds(request), Ordering::SeqCst)).edit(
        "boot/settle",
        move |answer| {
            if fails.load(Ordering::SeqCst) {
                change("rows", ROW, json!({ "state": "failed", "error": "no" }))(answer);
            }
        },
    )
}

#[test]
fn a_failure_that_only_one_of_a_users_habits_causes_says_which() {
    let home = |request: &serde_json::Value| request["env"]["HOME"].as_str().unwrap().to_owned();
    let plays = [
        fails_where(|request| request["env"].get("DSH_HOME").is_none()),
        fails_where(|request| request["cwd"] != request["env"]["DSH_TEST_WORKSPACE"]),
        fails_where(move |request| home(request).contains(' ')),
        fails_where(move |request| !home(request).is_ascii()),
    ];
    for (play, habit) in plays.into_iter().zip(Habit::ALL) {
        let finding = play.run().findings.remove(0);
        assert_eq!(finding.message, format!("the row {ROW} failed: no\nit fails only when {}", habit.describe()));
        assert_eq!(finding.fix, habit.fix());
    }
    assert_eq!(fails_where(|_| true).run().findings[0].message, format!("the row {ROW} failed: no"));
}

#[test]
fn a_toolchains_trouble_with_the_homes_path_is_not_the_plugins() {
    let output = super::edits::pnpm_says("script-fails").replace("Error: no compiler here", "gyp ERR! `make` failed");
    let builds_unless = |fails: fn(&str) -> bool| {
        let output = output.clone();
        echo().edit_by_request("add", move |answer, request| {
            if fails(request["env"]["HOME"].as_str().unwrap()) {
                (answer.reply["code"], answer.stdout) = (1.into(), output.clone());
            }
        })
    };
    let report = builds_unless(|home| home.contains(' ')).run().report;
    assert_eq!((report.verdict, report.environment.plain_home_reason.is_some()), (Verdict::Passed, true));
    assert_eq!(errors(builds_unless(|_| true)), [Code::InstallScriptFailed]);
}
