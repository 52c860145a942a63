use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};

use super::session::{Cue, Session, Sink};
use super::*;
use crate::mcp::LISTEN;
use crate::mcp::cassette::log::Event;
use crate::mcp::cassette::testing::{call, cassette, entry, exchange};
use crate::mcp::cassette::{Frame, Redaction};
use crate::scenario::Volatile;

mod secrets;
mod sessions;

#[derive(Clone, Default)]
struct Notes(Arc<Mutex<(Vec<Event>, Vec<String>)>>);

impl ReplayObserver for Notes {
    fn wants_hits(&self) -> bool {
        true
    }

    fn see(&mut self, event: Event) {
        self.0.lock().unwrap().0.push(event);
    }

    fn see_other_revision(&mut self, cause: &str) {
        self.0.lock().unwrap().1.push(cause.to_owned());
    }

    fn warn(&mut self, _: &str) {}
}

struct Client {
    replayer: Replayer,
    session: Session,
    sink: Sink,
    cues: UnboundedReceiver<Cue>,
    notes: Notes,
}

impl Client {
    fn new(entries: &[String], on_miss: OnMiss, volatile: &[&str]) -> Self {
        let volatile: Vec<_> = volatile.iter().map(|text| Volatile::parse(text).unwrap()).collect();
        let (tape, notes) = (Tape::new(cassette(entries), &volatile).unwrap(), Notes::default());
        let (replayer, (sink, cues)) =
            (Replayer::new(Arc::new(tape), on_miss, notes.clone(), Redaction::default()), unbounded_channel());
        Self { session: replayer.open(sink.clone()), replayer, sink, cues, notes }
    }

    fn of(entries: &[String]) -> Self {
        Self::new(entries, OnMiss::Fail, &[])
    }

    fn heard(&mut self) -> Vec<Value> {
        std::iter::from_fn(|| self.cues.try_recv().ok()).map(|cue| serde_json::from_str(&cue.text).unwrap()).collect()
    }

    /// Takes a frame's members besides `jsonrpc`.
    fn send(&mut self, members: &str) -> Vec<Value> {
        let frame = Frame::parse(&format!(r#"{{"jsonrpc":"2.0",{members}}}"#)).unwrap();
        self.replayer.receive(&mut self.session, frame, &self.sink);
        self.heard()
    }

    fn ask(&mut self, method: &str, params: &str) -> Vec<Value> {
        self.send(&format!(r#""id":"x","method":"{method}","params":{params}"#))
    }

    /// The answer's text, or the reason for its miss.
    fn call(&mut self, tool: &str, arguments: &str) -> String {
        gist(&self.ask("tools/call", &format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#))[0])
    }

    fn methods(&mut self, method: &str, params: &str) -> Vec<String> {
        self.ask(method, params).iter().map(|frame| frame["method"].as_str().unwrap_or("answer").to_owned()).collect()
    }

    fn has_failed(&self) -> bool {
        self.session.ledger.lock().has_failed
    }

    fn log(&self) -> String {
        serde_json::to_string(&self.notes.0.lock().unwrap().0).unwrap()
    }
}

fn gist(frame: &Value) -> String {
    let text = ["/result/content/0/text", "/error/data/reason", "/method"].iter().find_map(|at| frame.pointer(at));
    text.unwrap().as_str().unwrap().to_owned()
}

fn notice(method: &str, params: &str) -> String {
    entry("s2c", &format!(r#""method":"{method}","params":{params}"#))
}

#[test]
fn equal_requests_get_their_answers_in_order_and_once() {
    let entries = [
        call(1, "a", r#"{"x":1,"y":[0]}"#, "first"),
        call(2, "b", "{}", "other"),
        call(3, "a", r#"{"x":1,"y":[0]}"#, "second"),
    ];
    let mut client = Client::of(&entries.concat());
    let answers = [(); 3].map(|()| client.call("a", r#"{"y":[-0.0],"x":1.0}"#));
    assert_eq!(answers, ["first", "second", "exhausted"]);
    assert_eq!([client.call("b", "null"), client.call("c", "{}")], ["other", "unknown-tool"]);
    assert!(client.has_failed());
}

#[test]
fn a_miss_names_the_nearest_call_and_shows_no_secret() {
    let mut client =
        Client::of(&[call(1, "sum", r#"{"a":1,"b":1}"#, ""), call(2, "sum", r#"{"a":2,"b":3}"#, "")].concat());
    let answer = client.ask("tools/call", r#"{"name":"sum","arguments":{"a":2,"b":"sk-0000000000000000"}}"#).remove(0);
    assert_eq!(answer["error"]["code"], -32601);
    insta::assert_snapshot!(answer["error"]["message"].as_str().unwrap(), @r#"no recorded answer to tools/call sum (arguments-differ): the nearest, at line 4, differs at /arguments/b: recorded 3, live "[REDACTED:openai:37391204]""#);
    assert!(!client.log().contains("sk-0"));
    assert_eq!(client.ask("prompts/get", "{}")[0]["error"]["data"]["reason"], "unknown-method");
}

#[test]
fn a_secret_matches_its_placeholder_and_a_cassette_that_was_redacted_less() {
    let recorded = r#"{"password":"[REDACTED:keyctx:11e84fcc]","credentials":{"key":"left by another recorder"}}"#;
    let mut client = Client::of(&call(1, "a", recorded, "hit"));
    let live = recorded.replace("[REDACTED:keyctx:11e84fcc]", "hunter2-example");
    assert_eq!(client.call("a", &live.replace("hunter2", "hunter3")), "arguments-differ");
    assert_eq!(client.call("a", &live), "hit");
}

#[test]
fn a_volatile_field_may_differ_and_only_warn_borrows() {
    let entries =
        [call(1, "a", r#"{"at":1,"n":1}"#, "one"), call(2, "b", "{}", "two"), call(3, "a", r#"{"n":3}"#, "three")]
            .concat();
    let mut client = Client::new(&entries, OnMiss::Fail, &["tools/call:/arguments/at"]);
    assert_eq!([r#"{"at":2,"n":2}"#, r#"{"at":2,"n":1}"#].map(|it| client.call("a", it)), ["arguments-differ", "one"]);
    let mut client = Client::new(&entries, OnMiss::Borrow, &[]);
    assert_eq!([(); 4].map(|()| client.call("a", "{}")), ["one", "three", "two", "arguments-differ"]);
    assert!(!client.has_failed());
}

#[test]
fn a_list_may_be_asked_for_again_page_by_page() {
    let pages = [
        exchange(1, "tools/list", "{}", r#"{"nextCursor":"c"}"#),
        exchange(2, "tools/list", r#"{"cursor":"c"}"#, "{}"),
    ];
    let mut client = Client::of(&[&pages.concat()[..], &[notice("changed", "{}")]].concat());
    for expected in [vec!["answer", "changed"], vec!["answer"]] {
        assert_eq!(client.ask("tools/list", "{}")[0]["result"]["nextCursor"], "c");
        assert_eq!(client.methods("tools/list", r#"{"cursor":"c"}"#), expected);
    }
    assert_eq!(client.ask("ping", "{}")[0]["result"], json!({}));
    assert_eq!(client.ask("server/discover", "{}")[0]["error"]["code"], -32601);
    assert!(!client.has_failed());
}

#[test]
fn notifications_keep_their_places_and_progress_stays_with_its_call() {
    let [ask_slow, slow] = exchange(1, "slow", r#"{"_meta":{"progressToken":1}}"#, "{}");
    let [ask_quick, quick] = exchange(2, "quick", "{}", "{}");
    let progress = notice("notifications/progress", r#"{"progressToken":1}"#);
    let sampling = entry("s2c", r#""id":1,"method":"sampling/createMessage""#);
    let entries = [
        notice("start", "{}"),
        ask_slow,
        ask_quick,
        progress,
        notice("during", "{}"),
        sampling,
        quick,
        slow,
        notice("later", "{}"),
    ];

    let mut client = Client::of(&entries);
    assert_eq!(client.heard()[0]["method"], "start");
    assert_eq!(client.methods("quick", "{}"), ["during", "sampling/createMessage", "answer"]);
    let frames = client.ask("slow", r#"{"_meta":{"progressToken":"mine"}}"#);
    assert_eq!([&frames[0]["params"]["progressToken"], &frames[1]["id"], &frames[2]["method"]], ["mine", "x", "later"]);
    assert_eq!(Client::of(&entries).methods("slow", "{}"), ["start", "answer", "later"]);
}

#[test]
fn a_subscription_gets_its_frames_under_its_own_id_and_only_while_it_is_open() {
    const META: &str = r#"{"_meta":{"io.modelcontextprotocol/subscriptionId":1}}"#;
    let [listen, _] = exchange(1, LISTEN, r#"{"notifications":{}}"#, "{}");
    let opening = [listen, notice("notifications/subscriptions/acknowledged", META)];
    let entries = [&opening[..], &exchange(2, "add", "{}", "{}"), &[notice("changed", META)]].concat();
    assert_eq!(Client::of(&entries).methods("add", "{}"), ["answer"]);

    let mut client = Client::of(&entries);
    assert_eq!(client.methods(LISTEN, r#"{"notifications":{}}"#), ["notifications/subscriptions/acknowledged"]);
    assert_eq!(client.ask("add", "{}")[1]["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], "x");
}

#[test]
fn a_finished_task_stays_finished_and_a_retry_needs_its_state() {
    let poll = |id, task: &str, status: &str| {
        exchange(id, "tasks/get", &json!({ "taskId": task }).to_string(), &json!({ "status": status }).to_string())
    };
    let retry = exchange(4, "tools/call", r#"{"name":"a","requestState":"s"}"#, "{}");
    let mut client = Client::new(
        &[poll(1, "a", "working"), poll(2, "a", "completed"), poll(3, "b", "working"), retry].concat(),
        OnMiss::Borrow,
        &[],
    );
    let mut status = |task: &str| {
        let answer = client.ask("tasks/get", &json!({ "taskId": task }).to_string()).remove(0);
        answer.pointer("/result/status").or(answer.pointer("/error/data/reason")).unwrap().clone()
    };
    assert_eq!(
        ["a", "a", "a", "b", "b"].map(&mut status),
        ["working", "completed", "completed", "working", "task-not-terminal"]
    );
    assert_eq!(client.call("a", "{}"), "arguments-differ");
    assert_eq!(client.ask("tools/call", r#"{"name":"a","requestState":"s"}"#)[0]["result"], json!({}));
}
