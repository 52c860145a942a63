use serde_json::{Value, json};

use super::*;

fn judged(step: &str, taken: &Taken) -> Judged {
    judge(&serde_yaml::from_str(step).unwrap(), taken, None)
}

/// The code, the key and the headline of each problem.
fn problems(step: &str, taken: &Taken) -> Vec<String> {
    let line = |it: &Diagnostic| {
        format!("{} [{}] {}", it.code.as_str(), it.details.scenario_key.as_deref().unwrap_or_default(), it.headline())
    };
    judged(step, taken).err().iter().flatten().map(line).collect()
}

fn served(status: u16, body: &str) -> Taken {
    Taken::Served(Ok(serde_json::from_value(json!({ "status": status, "body": body, "isFallback": false })).unwrap()))
}

fn file(text: &str) -> Taken {
    Taken::Read(FileState::Text(text.to_owned()))
}

fn conversed(system: &str, results: &[Value], replied: usize) -> Conversed {
    let call = |value: &Value| Call {
        result: Some(CallResult { text: value.to_string(), value: value.clone(), ..CallResult::default() }),
        ..Call::default()
    };
    let request = ModelRequest { system: system.to_owned(), tools: Vec::new(), messages: Vec::new() };
    Conversed { calls: results.iter().map(call).collect(), sent: vec![request], replied, ..Conversed::default() }
}

fn said(facts: Conversed) -> Taken {
    Taken::Conversed(Box::new(facts), Duration::from_secs(1))
}

#[test]
fn a_request_must_succeed_unless_it_expects_a_status() {
    let refused = served(403, "no");
    assert_eq!(problems("{ request: { path: /a }, expect: { status: 403, equals: 'no' } }", &refused), [""; 0]);
    insta::assert_debug_snapshot!(
        [
            problems("request: { path: /a }", &refused),
            problems("{ request: { path: /a, json: 1 }, expect: { status: 201 } }", &served(200, "")),
            problems("{ request: { path: /a }, expect: { json: { id: 1 } } }", &served(200, r#"{"id":2}"#)),
        ].concat(),
        @r#"
        [
            "http.mismatch [] GET /a answered 403, not 2xx: no",
            "http.mismatch [expect.status] POST /a answered 200, not 201",
            "http.mismatch [expect.json.id] GET /a should have $.id = 1, not 2",
        ]
        "#
    );
}

#[test]
fn a_file_is_judged_by_whether_it_is_there_and_by_its_text() {
    let [absent, unread] = [FileState::Absent, FileState::Unread].map(Taken::Read);
    assert!(
        judged("{ file: ~/a, expect: { exists: false } }", &absent).is_ok() && judged("file: ~/a", &unread).is_ok()
    );
    insta::assert_debug_snapshot!(
        [
            problems("{ file: ~/a, expect: { absent: [key] } }", &absent),
            problems("{ file: ~/a, expect: { exists: false } }", &file("")),
            problems("{ file: ~/a, expect: { absent: [key] } }", &unread),
            problems("{ file: ~/a, expect: { matches: ['^\\d+$'], absent: [other, key] } }", &file("a key")),
        ].concat(),
        @r#"
        [
            "test.file [] ~/a does not exist",
            "test.file [expect.exists] ~/a should not exist",
            "exercise.past-limit [] ~/a is not a regular file of at most 1 MiB, so it is not read",
            "test.file [expect.matches[0]] ~/a should match `^\\d+$`",
            "test.file [expect.absent[1]] ~/a should not contain \"key\"",
        ]
        "#
    );
}

#[test]
fn a_capture_takes_a_value_with_its_type_or_fails_the_step() {
    let step = "{ file: ~/a, capture: { id: { pointer: /items/0/id }, word: { matches: '\"w_(\\w+)' } } }";
    let captured = judged(step, &file(r#"{"items":[{"id":7,"name":"w_ab"}]}"#)).unwrap();
    assert_eq!(json!(captured), json!({ "id": 7, "word": "ab" }));
    insta::assert_debug_snapshot!(
        [problems(step, &file(r#"{"items":[]}"#)), problems(step, &file(r#"{"items":[{"id":7}]}"#))].concat(),
        @r#"
        [
            "test.capture [capture.id] id cannot be captured: the result lacks a value at /items/0/id",
            "test.capture [capture.word] word cannot be captured: the result lacks text that matches `\"w_(\\w+)`",
        ]
        "#
    );
}

#[test]
fn a_conversation_is_judged_reply_by_reply_and_then_by_what_was_sent() {
    let step = "{ say: Hi, sent: { contains: ['pins: react'], absent: [object] },
                  model: [{ call: add, expect: { json: { id: 1 } }, capture: { id: { pointer: /id } } }, { text: Done }] }";
    let (right, one) = ("Be brief.\npins: react", [json!({ "id": 1 })]);
    assert_eq!(json!(judged(step, &said(conversed(right, &one, 2))).unwrap()), json!({ "id": 1 }));

    let not_offered = Conversed { offered_instead: Some(vec!["adds".into()]), ..conversed(right, &[], 0) };
    let timed_out = Conversed { turn: Call { timed_out: true, ..Call::default() }, ..conversed(right, &one, 1) };
    let wrong = [
        conversed(right, &[json!({ "id": 2 })], 2),
        conversed(right, &one, 1),
        not_offered,
        timed_out,
        conversed("pins: [object Object]", &one, 2),
        Conversed { sent: Vec::new(), ..conversed(right, &one, 2) },
    ];
    insta::assert_debug_snapshot!(wrong.map(|facts| problems(step, &said(facts))).concat(), @r#"
    [
        "exercise.mismatch [model[0].expect.json.id] add should have $.id = 1, not 2; it returned: {\"id\":2}",
        "test.conversation [model[1]] the turn ended after 1 of the model's 2 answers",
        "expect.missing [model[0].call] the model is not offered the tool add; it has adds",
        "exercise.timeout [] the turn did not end within 1000 ms",
        "test.conversation [sent.contains[0]] what the model was sent should contain \"pins: react\"",
        "test.conversation [sent.absent[0]] what the model was sent should not contain \"object\"",
        "test.conversation [sent] the model was sent nothing",
    ]
    "#);
}

#[test]
fn what_a_page_threw_comes_before_what_it_lacks() {
    let lacking = || Paged { failure: Some("there is none".into()), ..Paged::default() };
    let thrown = "TypeError: no\n    at Panel (http://127.0.0.1/client.js:1:2)".to_owned();
    let pages = [
        lacking(),
        Paged { exceptions: vec![thrown.clone()], ..lacking() },
        Paged { thrown: Some(thrown), ..lacking() },
        Paged { is_frozen: true, ..lacking() },
    ];
    let step = "click: { role: button, name: Save }";
    insta::assert_debug_snapshot!(pages.map(|paged| problems(step, &Taken::Paged(paged))).concat(), @r#"
    [
        "browser.element-missing [] cannot click button named \"Save\": there is none",
        "browser.exception [] the page threw TypeError: no",
        "http.mismatch [] a route that the page uses threw: TypeError: no",
        "browser.load-failed [] the web UI stops responding",
    ]
    "#);
}

#[test]
fn what_the_bare_hosts_page_throws_is_not_the_plugins() {
    let exceptions = vec!["Error: the host's own".to_owned()];
    let bare = PageLoad { exceptions: exceptions.clone(), ..PageLoad::default() };
    let (step, taken) =
        (serde_yaml::from_str("open: start").unwrap(), Taken::Paged(Paged { exceptions, ..Paged::default() }));
    assert!(judge(&step, &taken, Some(&bare)).is_ok() && judge(&step, &taken, None).is_err());
}
