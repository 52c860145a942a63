use std::sync::Mutex;

use super::*;
use crate::mcp::cassette::testing::{call, cassette, entry, exchange};
use crate::scenario::Volatile;

#[derive(Clone, Default)]
struct Notes(Arc<Mutex<Vec<Event>>>);

impl ReplayObserver for Notes {
    fn wants_hits(&self) -> bool {
        true
    }

    fn see(&mut self, event: Event) {
        self.0.lock().unwrap().push(event);
    }

    fn warn(&mut self, _: &str) {}
}

struct Session {
    replayer: Replayer,
    notes: Notes,
}

impl Session {
    fn new(entries: &[String], on_miss: OnMiss, volatile: &[&str]) -> Self {
        let volatile: Vec<_> = volatile.iter().map(|text| Volatile::parse(text).unwrap()).collect();
        let (tape, notes) = (Tape::new(cassette(entries), &volatile).unwrap(), Notes::default());
        Self { replayer: Replayer::new(Arc::new(tape), on_miss, notes.clone()), notes }
    }

    fn of(entries: &[String]) -> Self {
        Self::new(entries, OnMiss::Fail, &[])
    }

    fn ask(&mut self, method: &str, params: &str) -> Vec<Value> {
        let frame = Frame::parse(&format!(r#"{{"jsonrpc":"2.0","id":"x","method":"{method}","params":{params}}}"#));
        let reply = futures_util::FutureExt::now_or_never(self.replayer.receive(&frame.unwrap())).unwrap().unwrap();
        reply.into_cues().map(|cue| serde_json::from_str(&cue.text).unwrap()).collect()
    }

    /// The answer's text, or the reason for its miss.
    fn call(&mut self, tool: &str, arguments: &str) -> String {
        let answer = self.ask("tools/call", &format!(r#"{{"name":"{tool}","arguments":{arguments}}}"#)).remove(0);
        assert_eq!(answer["id"], "x");
        let text = answer.pointer("/result/content/0/text").or(answer.pointer("/error/data/reason"));
        text.unwrap().as_str().unwrap().to_owned()
    }

    fn methods(&mut self, method: &str, params: &str) -> Vec<String> {
        self.ask(method, params).iter().map(|frame| frame["method"].as_str().unwrap_or("answer").to_owned()).collect()
    }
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
    let mut session = Session::of(&entries.concat());
    let answers = [(); 3].map(|()| session.call("a", r#"{"y":[-0.0],"x":1.0}"#));
    assert_eq!(answers, ["first", "second", "exhausted"]);
    assert_eq!([session.call("b", "null"), session.call("c", "{}")], ["other", "unknown-tool"]);
    assert_eq!(session.replayer.failures, 2);
}

#[test]
fn a_miss_names_the_nearest_call_and_shows_no_secret() {
    let mut session =
        Session::of(&[call(1, "sum", r#"{"a":1,"b":1}"#, ""), call(2, "sum", r#"{"a":2,"b":3}"#, "")].concat());
    let answer = session.ask("tools/call", r#"{"name":"sum","arguments":{"a":2,"b":"sk-0000000000000000"}}"#).remove(0);
    assert_eq!(answer["error"]["code"], -32601);
    insta::assert_snapshot!(answer["error"]["message"].as_str().unwrap(), @r#"no recorded answer to tools/call sum (arguments-differ): the nearest, at line 4, differs at /arguments/b: recorded 3, live "[REDACTED:openai:37391204]""#);
    assert!(!serde_json::to_string(&*session.notes.0.lock().unwrap()).unwrap().contains("sk-0"));
    assert_eq!(session.ask("prompts/get", "{}")[0]["error"]["data"]["reason"], "unknown-method");
}

#[test]
fn a_secret_matches_its_placeholder_and_a_cassette_that_was_redacted_less() {
    let recorded = r#"{"password":"[REDACTED:keyctx:11e84fcc]","credentials":{"key":"left by another recorder"}}"#;
    let mut session = Session::of(&call(1, "a", recorded, "hit"));
    let live = recorded.replace("[REDACTED:keyctx:11e84fcc]", "hunter2-example");
    assert_eq!(session.call("a", &live.replace("hunter2", "hunter3")), "arguments-differ");
    assert_eq!(session.call("a", &live), "hit");
}

#[test]
fn a_volatile_field_may_differ_and_only_warn_borrows() {
    let entries =
        [call(1, "a", r#"{"at":1,"n":1}"#, "one"), call(2, "b", "{}", "two"), call(3, "a", r#"{"n":3}"#, "three")]
            .concat();
    let mut session = Session::new(&entries, OnMiss::Fail, &["tools/call:/arguments/at"]);
    assert_eq!([r#"{"at":2,"n":2}"#, r#"{"at":2,"n":1}"#].map(|it| session.call("a", it)), ["arguments-differ", "one"]);
    let mut session = Session::new(&entries, OnMiss::Borrow, &[]);
    assert_eq!([(); 4].map(|()| session.call("a", "{}")), ["one", "three", "two", "arguments-differ"]);
    assert_eq!(session.replayer.failures, 0);
}

#[test]
fn a_list_may_be_asked_for_again_page_by_page() {
    let pages = [
        exchange(1, "tools/list", "{}", r#"{"nextCursor":"c"}"#),
        exchange(2, "tools/list", r#"{"cursor":"c"}"#, "{}"),
    ];
    let mut session = Session::of(&[&pages.concat()[..], &[notice("changed", "{}")]].concat());
    for expected in [vec!["answer", "changed"], vec!["answer"]] {
        assert_eq!(session.ask("tools/list", "{}")[0]["result"]["nextCursor"], "c");
        assert_eq!(session.methods("tools/list", r#"{"cursor":"c"}"#), expected);
    }
    assert_eq!(session.ask("ping", "{}")[0]["result"], json!({}));
    assert_eq!(session.ask("server/discover", "{}")[0]["error"]["code"], -32601);
    assert_eq!(session.replayer.failures, 0);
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

    let mut session = Session::of(&entries);
    assert!(session.replayer.player.opening()[0].text.contains("start"));
    assert_eq!(session.methods("quick", "{}"), ["during", "answer"]);
    let frames = session.ask("slow", r#"{"_meta":{"progressToken":"mine"}}"#);
    assert_eq!([&frames[0]["params"]["progressToken"], &frames[1]["id"], &frames[2]["method"]], ["mine", "x", "later"]);
    assert_eq!(Session::of(&entries).methods("slow", "{}"), ["answer", "later"]);
}

#[test]
fn a_subscription_gets_its_frames_under_its_own_id_and_only_while_it_is_open() {
    const META: &str = r#"{"_meta":{"io.modelcontextprotocol/subscriptionId":1}}"#;
    let [listen, _] = exchange(1, LISTEN, r#"{"notifications":{}}"#, "{}");
    let opening = [listen, notice("notifications/subscriptions/acknowledged", META)];
    let entries = [&opening[..], &exchange(2, "add", "{}", "{}"), &[notice("changed", META)]].concat();
    assert_eq!(Session::of(&entries).methods("add", "{}"), ["answer"]);

    let mut session = Session::of(&entries);
    assert_eq!(session.methods(LISTEN, r#"{"notifications":{}}"#), ["notifications/subscriptions/acknowledged"]);
    assert_eq!(session.ask("add", "{}")[1]["params"]["_meta"]["io.modelcontextprotocol/subscriptionId"], "x");
}

#[test]
fn a_finished_task_stays_finished_and_a_retry_needs_its_state() {
    let poll = |id, task: &str, status: &str| {
        exchange(id, "tasks/get", &json!({ "taskId": task }).to_string(), &json!({ "status": status }).to_string())
    };
    let retry = exchange(4, "tools/call", r#"{"name":"a","requestState":"s"}"#, "{}");
    let mut session = Session::new(
        &[poll(1, "a", "working"), poll(2, "a", "completed"), poll(3, "b", "working"), retry].concat(),
        OnMiss::Borrow,
        &[],
    );
    let mut status = |task: &str| {
        let answer = session.ask("tasks/get", &json!({ "taskId": task }).to_string()).remove(0);
        answer.pointer("/result/status").or(answer.pointer("/error/data/reason")).unwrap().clone()
    };
    assert_eq!(
        ["a", "a", "a", "b", "b"].map(&mut status),
        ["working", "completed", "completed", "working", "task-not-terminal"]
    );
    assert_eq!(session.call("a", "{}"), "arguments-differ");
    assert_eq!(session.ask("tools/call", r#"{"name":"a","requestState":"s"}"#)[0]["result"], json!({}));
}
