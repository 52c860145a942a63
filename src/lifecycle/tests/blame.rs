//! A fault is reported once, by its cause.

use serde_json::json;

use super::edits::{then, throw};
use super::play::echo;
use crate::report::StageId;
use crate::sandbox::backend::fake::Then;
use crate::support::diagnostic::Code;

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
