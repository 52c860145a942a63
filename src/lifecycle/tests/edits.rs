//! The faults that several tests put into a recorded run.

use std::fs;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;
use serde_json::json;

use super::play::{Play, board, echo};
use super::recorded::in_repository;
use crate::sandbox::backend::fake::{Answer, Then, Visit};

pub const ROW: &str = "case-echo-tool";

/// Adds an item to a list in the reply. The pointer is empty if the reply is the list.
pub fn add(pointer: &'static str, item: Value) -> impl Fn(&mut Answer) {
    move |answer| answer.reply.pointer_mut(pointer).unwrap().as_array_mut().unwrap().push(item.clone())
}

pub fn then(then: Then) -> impl Fn(&mut Answer) {
    move |answer| answer.then = then
}

pub fn throw(error: &'static str) -> impl Fn(&mut Answer) {
    move |answer| answer.error = Some(error.to_owned())
}

pub fn visit(visit: Visit) -> impl Fn(&mut Answer) {
    move |answer| answer.visit = Some(visit.clone())
}

/// Gives fields of the item with this name other values.
pub fn change(list: &'static str, name: &'static str, fields: Value) -> impl Fn(&mut Answer) {
    move |answer| {
        for item in answer.reply[list].as_array_mut().unwrap().iter_mut().filter(|item| item["name"] == name) {
            item.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        }
    }
}

pub fn without(list: &'static str, name: &'static str) -> impl Fn(&mut Answer) {
    move |answer| answer.reply[list].as_array_mut().unwrap().retain(|item| item["name"] != name)
}

/// The plugin's row ends its boot like this.
pub fn row(fields: Value) -> Play {
    echo().edit("boot/settle", change("rows", ROW, fields))
}

pub fn tool(fields: Value) -> Play {
    echo().edit("boot/inventory", change("tools", "case_echo", fields))
}

/// The call of the plugin's tool ends like this, and the harmless turn before it does not.
pub fn call(fields: Value) -> Play {
    echo().edit("boot/takeTurn", move |answer| {
        if answer.reply["result"]["value"] == "hello" {
            answer.reply.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
        }
    })
}

/// A scan finds this file. `entry` is null for one that has gone.
pub fn scanned(key: &'static str, path: &str, entry: Value) -> Play {
    let line = format!("{}\n", json!({ "path": path, "entry": entry }));
    echo().edit(key, move |answer| answer.stdout += &line)
}

pub fn file() -> Value {
    json!({ "kind": "file", "digest": "01" })
}

pub fn page(fields: Value) -> Play {
    board().edit("boot/browse", move |answer| {
        answer.reply["page"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone())
    })
}

/// The plugin's command prints this text in place of that.
pub fn command_prints(usual: &'static str, wrong: &'static str) -> Play {
    board().edit("parity-cli", move |answer| answer.stdout = answer.stdout.replace(usual, wrong))
}

/// What a real pnpm printed, from `tests/recorded`.
pub fn pnpm_says(case: &str) -> String {
    fs::read_to_string(in_repository(&format!("tests/recorded/pnpm/{case}.11.txt"))).unwrap()
}

/// The plugin's tool was agreed to take these parameters.
pub fn contract(properties: Value, required: &[&str]) -> Play {
    let schema = json!({ "type": "object", "properties": properties, "required": required });
    let tools = [json!({ "name": "case_echo", "description": "Returns the text it is given.", "inputSchema": schema })];
    let contract =
        json!({ "mcpCassetteContract": 1, "capturedAt": "2026-01-01T00:00:00Z", "server": {}, "tools": tools });
    echo().file("contract.json", &contract.to_string()).scenario(json!({ "expect": { "contract": "contract.json" } }))
}

/// The plugin's row is bound to a cassette.
pub fn with_cassette(play: Play) -> Play {
    let cassette = fs::read_to_string(in_repository("scenarios/mcp-replayed/notes.cassette.jsonl")).unwrap();
    play.file("notes.jsonl", &cassette)
        .scenario(json!({ "mcp": [{ "row": ROW, "cassette": "notes.jsonl", "serverName": "notes" }] }))
}

pub fn with_steps(steps: Value) -> Play {
    echo().scenario(json!({ "tests": [{ "name": "remembers", "steps": steps }] }))
}

/// The plugin is updated from a copy of itself.
pub fn updated(play: Play) -> Play {
    play.scenario(json!({ "subject": { "source": ".", "updateFrom": "." } }))
}

pub fn upgraded() -> Play {
    echo().scenario(json!({ "upgradeHostFrom": "0.0.1" }))
}

pub fn with_companion() -> Play {
    let manifest = json!({ "name": "other", "version": "1.0.0", "dsh": { "bundle": { "patch": "patch.yml" } } });
    echo().file("../other/package.json", &manifest.to_string()).scenario(json!({ "with": ["../other"] }))
}

/// The call of the plugin's tool with made-up arguments ends like this.
pub fn made_up_call(fields: Value) -> Play {
    calls_alone().reply("calls-boot/takeTurn", fields)
}

/// The calls get a host of their own, so its turns are only theirs.
pub fn calls_alone() -> Play {
    echo().scenario(json!({ "skip": ["prompt", "idle", "history", "routes"] }))
}

pub fn refusal(text: &str) -> Value {
    json!({ "result": { "isError": true, "text": text, "value": null } })
}

pub fn repeated_ids() -> Value {
    json!({ "messageIds": ["hint", "other", "hint"] })
}

pub fn fail_turn_if(answer: &mut Answer, fails: bool) {
    if fails {
        answer.reply["turnError"] = json!({ "message": "unknown prompt variable" });
    }
}

/// Each turn's system prompt quotes the turn before it, whatever its session.
pub fn remembers_prompts() -> Play {
    let last = Mutex::new(String::new());
    echo().edit_by_request("conversation-boot/takeTurn", move |answer, request| {
        answer.system = std::mem::replace(&mut last.lock().unwrap(), request["prompt"].to_string());
    })
}

pub fn answer_and_stay(answer: &mut Answer, request: &Value) {
    let body = json!({ "messages": [request["argv"].as_array().unwrap().last()] });
    (answer.visit, answer.then) = (Some(Visit::Post { service: "model", path: "/messages", body }), Then::Hang);
}

/// On the bare host, the first row has a setting.
pub fn patched_host_row() -> Play {
    echo().with(|play| {
        let row = &mut play.control.as_mut().unwrap().dump.rows[0];
        (row.settings, row.digest) = ([("port".to_owned(), true)].into(), String::new());
    })
}

/// The host uses half of a processor.
pub fn busy() -> Play {
    let seconds = AtomicU32::new(0);
    echo().edit("conversation-boot/work", move |answer| {
        let now = seconds.fetch_add(1, Ordering::SeqCst);
        answer.reply = json!({ "wallMs": now * 1000, "processorMs": now * 500 });
    })
}

pub fn stalling() -> Play {
    echo().reply("boot/takeStall", json!({ "wallMs": 9000, "processorMs": 9000 }))
}

pub fn tour_stop(kind: &'static str, change: fn(&mut Value)) -> Play {
    board().edit("boot/browse", move |answer| {
        change(&mut answer.reply["stops"].as_array_mut().unwrap().iter_mut().find(|it| it["kind"] == kind).unwrap()["view"]);
    })
}
