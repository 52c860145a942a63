//! Requests that hold a secret which the recording has lost, and results that have to stay valid without one.

use super::*;
use crate::mcp::contract::validator;

const SECRET: &str = "not a real \"value\"";

fn recorded(entries: &[String]) -> Vec<String> {
    let mut redaction = Redaction::default();
    entries.iter().map(|entry| redaction.json(entry).into_owned()).collect()
}

#[test]
fn a_secret_matches_under_any_key_in_any_order_and_reaches_no_log() {
    let note = |secret: &str| json!({ "note": format!("use {secret}, or else {secret}.") }).to_string();
    let login = call(1, "login", &json!({ "password": SECRET }).to_string(), "in");
    let entries = recorded(&[login, call(2, "add", &note(SECRET), "added")].concat());
    assert!(!entries.concat().contains("not a real"));
    let mut client = Client::of(&entries);
    assert_eq!([note("another value"), note(SECRET)].map(|it| client.call("add", &it)), ["arguments-differ", "added"]);
    assert_eq!(client.call("add", &json!({ "other": SECRET }).to_string()), "arguments-differ");
    assert!(!client.log().contains("not a real"), "{}", client.log());
}

#[test]
fn a_result_stays_valid_and_its_stand_ins_match_when_they_come_back() {
    let fields = [
        (json!({ "type": "integer" }), json!(87654321)),
        (json!({ "type": "integer", "minimum": 100000000000_u64 }), json!(987654321098_u64)),
        (json!({ "type": "string", "pattern": "^tok_[A-Z0-9]{12}$" }), json!("tok_ABCDEF123456")),
        (
            json!({ "anyOf": [{ "type": "string", "format": "uuid" }, { "type": "null" }] }),
            json!("123e4567-e89b-42d3-a456-426614174000"),
        ),
        (json!({ "type": "string", "maxLength": 10 }), json!("abcde12345")),
        (json!({ "type": "string", "minLength": 40 }), json!("a1".repeat(20))),
        (json!({ "type": "string", "format": "uri" }), json!("https://a.invalid/?k=1")),
        (json!({ "$ref": "#/$defs/Plain" }), json!("made-up-value-0001")),
    ];
    for (schema, secret) in fields {
        let schema =
            json!({ "$defs": { "Plain": { "type": "string" } }, "type": "object", "properties": { "token": schema } });
        let content = json!({ "token": secret });
        let result =
            json!({ "content": [{ "type": "text", "text": content.to_string() }], "structuredContent": content });
        let entries = recorded(
            &[
                exchange(
                    1,
                    "tools/list",
                    "{}",
                    &json!({ "tools": [{ "name": "login", "outputSchema": schema }] }).to_string(),
                ),
                exchange(2, "tools/call", r#"{"name":"login"}"#, &result.to_string()),
                call(3, "use", &json!({ "as": secret, "token": secret }).to_string(), "used"),
            ]
            .concat(),
        );
        assert!(!entries.concat().contains(secret.to_string().trim_matches('"')));

        let served = Client::of(&entries).ask("tools/call", r#"{"name":"login"}"#)[0]["result"].take();
        assert!(validator(&schema, true).unwrap().is_valid(&served["structuredContent"]), "{served}");
        assert_eq!(served["content"][0]["text"], served["structuredContent"].to_string());
        for token in [&served["structuredContent"]["token"], &secret] {
            assert_eq!(
                Client::of(&entries).call("use", &json!({ "as": token, "token": token }).to_string()),
                "used",
                "{token}"
            );
        }
    }
}
