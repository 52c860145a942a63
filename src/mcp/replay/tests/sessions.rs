//! Cancellation, the server's questions, cursors, subscriptions, revisions and time.

use std::time::Duration;

use super::*;

const CANCEL: &str = r#""method":"notifications/cancelled","params":{"requestId":"x"}"#;

/// A call of `wipe` during which the server asks, and the client replies with this action.
fn asking(id: u32, action: &str, answer: &str) -> Vec<String> {
    let [request, response] = call(id, "wipe", "{}", answer);
    let question = entry("s2c", &format!(r#""id":{id},"method":"elicitation/create","params":{{}}"#));
    vec![request, question, entry("c2s", &format!(r#""id":{id},"result":{{"action":"{action}"}}"#)), response]
}

fn reply(client: &mut Client, action: &str) -> String {
    let question = client.ask("tools/call", r#"{"name":"wipe"}"#);
    assert_eq!(question.iter().map(gist).collect::<Vec<_>>(), ["elicitation/create"]);
    gist(&client.send(&format!(r#""id":{},"result":{{"action":"{action}"}}"#, question[0]["id"]))[0])
}

#[test]
fn a_call_that_was_cancelled_is_held_and_one_that_was_only_cut_off_misses() {
    let ([cancelled, _], [cut_off, _]) = (call(1, "slow", "{}", ""), call(2, "cut", "{}", ""));
    let mut client = Client::of(&[cancelled, entry("c2s", &CANCEL.replace(r#""x""#, "1")), cut_off]);
    assert!(client.ask("tools/call", r#"{"name":"slow"}"#).is_empty() && client.send(CANCEL).is_empty());
    assert!(!client.has_failed());
    assert_eq!(client.call("cut", "{}"), "unanswered");
}

#[test]
fn an_answer_that_followed_a_cancellation_does_so_again() {
    let ([request, response], cancel) = (call(1, "a", "{}", "stopped"), entry("c2s", &CANCEL.replace(r#""x""#, "1")));
    let mut client = Client::of(&[request.clone(), cancel.clone(), response.clone()]);
    assert!(client.ask("tools/call", r#"{"name":"a"}"#).is_empty());
    assert_eq!(gist(&client.send(CANCEL)[0]), "stopped");
    assert_eq!(Client::of(&[request, response, cancel]).call("a", "{}"), "stopped");
}

#[test]
fn an_answer_is_given_only_after_the_reply_that_led_to_it() {
    let entries = [asking(1, "accept", "deleted"), asking(2, "decline", "kept")].concat();
    let mut client = Client::of(&entries);
    assert_eq!(
        ["cancel", "decline", "decline", "accept"].map(|it| reply(&mut client, it)),
        ["reply-differs", "kept", "reply-differs", "deleted"]
    );
    assert!(client.log().contains(r#"/action: recorded \"accept\", live \"cancel\""#));
    assert_eq!(reply(&mut Client::new(&entries, OnMiss::Borrow, &[]), "cancel"), "deleted");
    assert_eq!(reply(&mut Client::new(&entries, OnMiss::Fail, &["elicitation/create:/action"]), "cancel"), "deleted");

    let mut client = Client::of(&entries);
    client.call("wipe", "{}");
    client.replayer.end(client.session);
    assert!(client.cues.try_recv().unwrap().text.contains("no-reply"));
}

#[test]
fn two_calls_that_ask_at_once_each_get_their_own_question() {
    let (first, second) = (asking(1, "accept", "deleted"), asking(2, "decline", "kept"));
    let entries: Vec<_> =
        first.into_iter().zip(second).flat_map(|(first, second)| [first, second.replace("wipe", "other")]).collect();
    let mut client = Client::of(&entries);
    assert_eq!(client.ask("tools/call", r#"{"name":"other"}"#)[0]["id"], 2);
    assert_eq!(reply(&mut client, "accept"), "deleted");
    assert_eq!(gist(&client.send(r#""id":2,"result":{"action":"decline"}"#)[0]), "kept");
}

#[test]
fn a_question_that_no_call_waited_for_holds_nothing_back() {
    let [request, response] = exchange(1, "tools/list", "{}", "{}");
    let roots = [entry("s2c", r#""id":0,"method":"roots/list""#), entry("c2s", r#""id":0,"result":{"roots":[]}"#)];
    let mut client = Client::of(&[&[request], &roots[..], &[response]].concat());
    assert_eq!(client.methods("tools/list", "{}"), ["roots/list", "answer"]);
    assert!(client.send(r#""id":0,"error":{"code":-32601}"#).is_empty() && !client.has_failed());
}

#[test]
fn a_page_goes_by_its_cursor_even_an_empty_one() {
    let page = |id, params| exchange(id, "tasks/list", params, &json!({ "page": id }).to_string());
    let mut client = Client::of(&[page(1, "{}"), page(2, r#"{"cursor":""}"#), page(3, r#"{"cursor":"c"}"#)].concat());
    let pages = [r#""c""#, r#""""#, r#""other""#, "null"]
        .map(|it| client.ask("tasks/list", &format!(r#"{{"cursor":{it}}}"#))[0]["result"]["page"].as_u64());
    assert_eq!(pages, [Some(3), Some(2), None, Some(1)]);
}

#[test]
fn a_subscription_that_the_server_closed_is_closed_at_that_place() {
    const META: &str = r#"{"_meta":{"io.modelcontextprotocol/subscriptionId":1}}"#;
    let [listen, closing] = exchange(1, LISTEN, "{}", META);
    let entries = [
        &[listen, notice("notifications/subscriptions/acknowledged", META)][..],
        &exchange(2, "stop", "{}", "{}"),
        &[closing],
    ]
    .concat();
    let mut client = Client::of(&entries);
    assert_eq!(client.send(&format!(r#""id":"mine","method":"{LISTEN}""#)).len(), 1);
    let closed = json!({ "jsonrpc": "2.0", "id": "mine", "result": { "_meta": { "io.modelcontextprotocol/subscriptionId": "mine" } } });
    assert_eq!(client.ask("stop", "{}")[1], closed);
}

#[test]
fn a_refusal_of_the_login_is_given_only_if_there_is_no_other_answer() {
    let refused = |id, tool| {
        let [request, response] = call(id, tool, "{}", "sign in");
        [request, response.replace(r#""dir""#, r#""http":{"status":401},"dir""#)]
    };
    let mut client = Client::of(&[refused(1, "a"), call(2, "a", "{}", "welcome"), refused(3, "b")].concat());
    assert_eq!(["a", "a", "b"].map(|tool| client.call(tool, "{}")), ["welcome", "exhausted", "sign in"]);
}

#[test]
fn a_client_of_another_revision_is_told_of() {
    let causes = |entries: &[String], offered: &str| {
        let mut client = Client::of(entries);
        let answer = client.ask("initialize", &json!({ "protocolVersion": offered }).to_string()).remove(0);
        (client.notes.0.lock().unwrap().1.len(), answer["error"]["data"]["supported"].clone())
    };
    let legacy = |version: &str| exchange(1, "initialize", "{}", &json!({ "protocolVersion": version }).to_string());
    assert_eq!(
        ["2025-03-26", "2025-06-18", "2025-11-25", "2025-01-01"].map(|it| causes(&legacy(it), "2025-06-18").0),
        [0, 0, 1, 1]
    );
    assert_eq!(causes(&exchange(1, "server/discover", "{}", "{}"), "2025-11-25"), (1, json!(["2026-07-28"])));
}

#[test]
fn among_many_recordings_the_nearest_is_still_found() {
    let arguments = |n: u32, size| json!({ "folder": "inbox", "n": n, "size": size }).to_string();
    let mut client = Client::of(&(0..500).flat_map(|n| call(n, "a", &arguments(n, "small"), "")).collect::<Vec<_>>());
    client.call("a", &arguments(400, "large"));
    assert!(client.log().contains(r#"at line 802, differs at /arguments/size: recorded \"small\", live \"large\"""#));
}

/// The clock is the runtime's own, and moves only while all tasks sleep.
#[tokio::test(start_paused = true)]
async fn calls_that_ran_side_by_side_do_so_again_and_a_cancelled_one_stays_silent() {
    let slow = |id: u32| {
        let [request, response] = call(id, "wait", &json!({ "id": id }).to_string(), "done");
        [request, response.replace(r#""t":0"#, r#""t":500"#)]
    };
    let mut client = Client::of(&(0..8).flat_map(slow).collect::<Vec<_>>());
    client.replayer.keeps_time = true;
    client.session = client.replayer.open(client.sink.clone());
    for id in 0..8 {
        client
            .send(&format!(r#""id":{id},"method":"tools/call","params":{{"name":"wait","arguments":{{"id":{id}}}}}"#));
    }
    client.send(&CANCEL.replace(r#""x""#, "3"));
    for (pause, expected) in [(499, 0), (2, 7), (10_000, 0)] {
        tokio::time::sleep(Duration::from_millis(pause)).await;
        assert_eq!(client.heard().len(), expected);
    }
}
