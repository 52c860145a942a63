use std::time::Duration;

use serde_json::{Value, json};

use super::*;

const IN_PLUGIN: &str = "at run (file:///h/profiles/p/node_modules/demo/index.js:3:5)";
const IN_HOST: &str = "at restrict (file:///opt/node_modules/@deepseek-ai/dsh-tools/lib/index.js:9:1)";

fn made(arguments: Value, fields: Value) -> MadeUpCall {
    let mut call = json!({ "timedOut": false, "askedApproval": false });
    call.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    let input = serde_json::from_value(json!({ "tool": "t", "arguments": arguments })).unwrap();
    MadeUpCall { input, outcome: Ok(serde_json::from_value(call).unwrap()), tried_network: false, stalled: None }
}

fn throwing(arguments: Value, message: &str, place: &str) -> MadeUpCall {
    let result = json!({ "isError": true, "text": format!("Error: {message}"), "value": null });
    made(arguments, json!({ "result": result, "thrown": format!("{message}\n{place}") }))
}

fn judged(call: MadeUpCall, has_worked: bool) -> Option<(Code, Severity)> {
    let called = Called { name: "t".into(), calls: vec![call], limit: Duration::ZERO };
    fault(&called, has_worked).map(|problem| (problem.code, problem.severity))
}

#[test]
fn a_refusal_is_no_finding() {
    for message in [
        "not signed in: set TOKEN",
        "fetch failed",
        "the parameter id is not defined in this note",
        "id must be a string",
    ] {
        assert_eq!(judged(throwing(json!({}), message, IN_PLUGIN), false), None, "{message}");
    }
    assert_eq!(judged(throwing(json!({ "id": "sample" }), "no session sample", IN_HOST), false), None);
}

#[test]
fn a_programming_error_is_an_error_only_if_every_user_meets_it() {
    let bare = || throwing(json!({}), "ctx.notes.list is not a function", IN_PLUGIN);
    assert_eq!(judged(bare(), false), Some((Code::CallsThrew, Severity::Error)));
    let with_input = throwing(json!({ "id": "a" }), "Cannot read properties of undefined (reading 'name')", IN_PLUGIN);
    for (call, has_worked) in
        [(bare(), true), (MadeUpCall { tried_network: true, ..bare() }, false), (with_input, false)]
    {
        assert_eq!(judged(call, has_worked), Some((Code::CallsThrew, Severity::Warning)));
    }
}

#[test]
fn what_the_host_refuses_counts_only_if_the_tool_never_succeeds() {
    let refused = || throwing(json!({}), "unknown global tool", IN_HOST);
    assert_eq!([false, true].map(|it| judged(refused(), it)), [Some((Code::CallsThrew, Severity::Warning)), None]);
}

#[test]
fn a_program_that_the_sandbox_lacks_is_no_finding() {
    assert_eq!(judged(throwing(json!({}), r#"command "adb" was not found on PATH"#, IN_HOST), false), None);
}

#[test]
fn an_error_that_the_plugin_rewords_is_a_refusal_unless_it_is_a_slip_in_the_code() {
    let reworded = |cause: &str, place| {
        let mut made = throwing(json!({}), &format!("set it up first: {cause}"), place);
        made.outcome.iter_mut().for_each(|call| call.is_reworded = true);
        judged(made, false)
    };
    assert_eq!(reworded("no such provider", IN_HOST), None);
    assert_eq!(reworded("Cannot find package 'sharp'", IN_PLUGIN), None);
    for slip in ["notes.list is not a function", "Cannot find module './report.js'"] {
        assert_eq!(reworded(slip, IN_PLUGIN), Some((Code::CallsThrew, Severity::Error)), "{slip}");
    }
}

#[test]
fn a_call_that_ends_when_it_is_cancelled_does_not_hang() {
    let waits = |ignores| judged(made(json!({}), json!({ "timedOut": true, "ignoresAbort": ignores })), false);
    assert_eq!([false, true].map(waits), [None, Some((Code::CallsHang, Severity::Warning))]);
}

#[test]
fn an_exclusion_that_matches_nothing_is_named() {
    let found = unknown_exclusions(&["notes_*".into(), "/restrat".into()], &["notes_add".into(), "/restart".into()]);
    let messages: Vec<_> = found.iter().map(Diagnostic::headline).collect();
    assert_eq!(messages, ["there is no command /restrat; did you mean /restart?"]);
}
