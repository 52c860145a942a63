use proptest::prelude::*;
use serde_json::{Value, json};

use super::Redaction;
use crate::support::redact::samples::{piece_in, samples};

fn redacted(value: Value) -> Value {
    serde_json::from_str(&Redaction::default().json(&value.to_string())).unwrap()
}

fn rules(value: Value) -> Vec<(&'static str, String)> {
    let mut redaction = Redaction { found: Some(Vec::new()), ..Redaction::forgetful() };
    redaction.json(&value.to_string());
    redaction.found.unwrap().into_iter().map(|secret| (&*secret.rule.leak(), secret.path)).collect()
}

#[test]
fn placeholders_are_those_of_mcp_cassette() {
    for (plain, expected) in [
        (json!("Bearer not-a-real-value-0000"), json!("Bearer [REDACTED:bearer:58da4e64]")),
        (
            json!("postgres://u:example-pw@localhost/db"),
            json!("postgres://u:[REDACTED:urlcreds:e6145270]@localhost/db"),
        ),
        (json!("sk-0000000000000000"), json!("[REDACTED:openai:37391204]")),
        (json!({ "password": "hunter2-example" }), json!({ "password": "[REDACTED:keyctx:11e84fcc]" })),
        (json!({ "params": { "pin": 12345678 } }), json!({ "params": { "pin": "[REDACTED:keyctx:ef797c81]" } })),
        (json!({ "progressToken": "progress-0001" }), json!({ "progressToken": "[REDACTED:keyctx:74b95b0e]" })),
        (json!({ "shipping": "12345678" }), json!({ "shipping": "12345678" })),
    ] {
        assert_eq!(redacted(plain), expected);
        assert_eq!(redacted(expected.clone()), expected);
    }
}

#[test]
fn each_shape_is_found_at_a_word_boundary_and_at_its_least_length() {
    let zeros = |count: usize| "0".repeat(count);
    for (rule, start, least) in [
        ("bearer", "Bearer ", 8),
        ("github", "ghp_", 16),
        ("github", "github_pat_", 20),
        ("anthropic", "sk-ant-", 8),
        ("openai", "sk-", 16),
        ("slack", "xoxb-", 10),
        ("aws", "AKIA", 16),
        ("google", "AIza", 35),
    ] {
        assert_eq!(rules(json!([format!("é{start}{}", zeros(least))])), [(rule, "0".to_owned())]);
        assert_eq!(rules(json!([format!("{start}{}", zeros(least - 1)), format!("x{start}{}", zeros(least))])), []);
    }
    assert_eq!(rules(json!(["eyJ0000.0000.", "eyJ0000.000."])), [("jwt", "0".to_owned())]);
}

#[test]
fn every_shape_of_the_table_is_replaced() {
    for sample in samples(&mut fastrand::Rng::with_seed(1)) {
        assert_eq!(piece_in(&sample.body, &redacted(json!([sample.text])).to_string()), None, "{}", sample.text);
    }
}

/// A replay redacts both sides, so the two must come out the same.
#[test]
fn a_recording_made_with_the_original_rules_still_matches() {
    let npm = format!("npm_{}", "0".repeat(36));
    for (live, recorded) in [
        (json!({ "privateKey": "sk-0000000000000000" }), json!({ "privateKey": "[REDACTED:openai:37391204]" })),
        (json!([format!("sk-0000000000000000 {npm}")]), json!([format!("[REDACTED:openai:37391204] {npm}")])),
        (json!("https://u:example-pw@a.invalid"), json!("https://u:[REDACTED:urlcreds:e6145270]@a.invalid")),
    ] {
        assert_eq!(redacted(live), redacted(recorded));
    }
    assert_eq!(rules(json!({ "secrets": { "a": npm } })), [("keyctx", "secrets.a".to_owned())]);
    assert!(Redaction::default().command(&["--token".into(), npm])[1].starts_with("[REDACTED:keyctx:"));
    assert_eq!(
        rules(json!({ "passphrase": "long enough", "issueKey": "PROJ-1234" })),
        [("keyctx", "passphrase".to_owned())]
    );
}

#[test]
fn a_key_covers_arrays_and_nested_objects_but_no_schema() {
    let long = "long enough";
    let found = rules(json!({
        "userPin": [long, "short"],
        "credentials": { "user": { "value": long }, "header": "Bearer not-a-real-value-0000" },
        "inputSchema": { "properties": { "password": { "description": long } } },
        "token_endpoint": "https://login.invalid/token",
        "params": { "progressToken": long, "_meta": { "progressToken": long } },
        "spinner": long,
    }));
    let expected = [("keyctx", "userPin.0"), ("keyctx", "credentials.user.value"), ("bearer", "credentials.header")];
    assert_eq!(found, expected.map(|(rule, path)| (rule, path.to_owned())));
}

#[test]
fn escapes_hide_nothing_and_the_rest_of_the_text_stays() {
    let text = r#"{"n":1.0,"big":123456789012345678901234567890,"p\u0061ssword":"\ud800hunter2-example","x":"\ud800","y":"a\nsk-0000000000000000"}"#;
    let changed = Redaction::default().json(text);
    assert!(changed.starts_with(r#"{"n":1.0,"big":123456789012345678901234567890,"p\u0061ssword":"[REDACTED:keyctx:"#));
    assert!(changed.ends_with(r#""x":"\ud800","y":"a\n[REDACTED:openai:37391204]"}"#), "{changed}");
}

#[test]
fn a_command_loses_what_its_flags_and_variables_call_secret() {
    let words = [
        "--token",
        "hunter2-example",
        "--api-key=hunter2-example",
        "env -i API_TOKEN='hunter2-example' server --password hunter2-example --verbose",
        "X-Api-Key: hunter2-example",
        "Authorization: Basic hunter2-example",
        "https://mcp.invalid/?a=1&access_token=hunter2-example&b=2",
        r#"{"apiKey":"hunter2-example"}"#,
        "--max-tokens",
        "4096",
        "--no-token",
        "--directory",
    ]
    .map(String::from);
    let expected = words.clone().map(|word| word.replace("hunter2-example", "[REDACTED:keyctx:11e84fcc]"));
    assert_eq!(Redaction::default().command(&words), expected);
    assert_eq!(Redaction::default().command(&expected), expected);
}

#[test]
fn a_placeholder_in_the_place_of_a_login_is_not_taken_for_a_password() {
    for login in ["u:@", &format!("ghp_{}", "a1".repeat(18))] {
        assert_eq!(rules(redacted(json!(format!("https://{login}@git.invalid")))), [], "{login}");
    }
}

fn any_json() -> impl Strategy<Value = Value> {
    let text = r#"(Bearer |sk-|a://u:|@|eyJ|\.|[0-9a-z]{1,9}|["\\ é\n]){0,8}"#;
    let leaf = prop_oneof![text.prop_map(Value::from), any::<i64>().prop_map(Value::from), Just(Value::Null)];
    leaf.prop_recursive(4, 24, 4, |inner| {
        let members = prop::collection::vec(("token|inputSchema|a|pin", inner.clone()), 0..4);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), members.prop_map(Value::from_iter)]
    })
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn redacted_json_is_valid_and_holds_no_further_secret(value in any_json()) {
        prop_assert_eq!(rules(redacted(value)), []);
    }
}
