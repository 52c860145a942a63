//! A fault is reported once, by its cause.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;

use super::edits::{call, row, then, throw};
use super::play::{Play, echo};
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
