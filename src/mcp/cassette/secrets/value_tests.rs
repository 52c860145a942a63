//! Redaction by value, what only looks secret, and the user's own rules.

use serde_json::{Value, json};

use super::{RedactConfig, Redaction};

const SECRET: &str = "made-up/value 0001";

fn assert_untouched(redaction: &mut Redaction, value: &Value) {
    assert_eq!(&redaction.value(value), value);
}

#[test]
fn a_secret_goes_from_text_from_json_in_text_and_from_later_frames() {
    let mut redaction = Redaction::default();
    let first =
        json!({ "content": [{ "text": format!("got {SECRET}.") }], "structuredContent": { "access_token": SECRET } });
    let nested = json!({ "body": json!([SECRET]).to_string() }).to_string();
    let later = json!({ "url": "https://a.invalid/?q=made-up%2Fvalue%200001", "text": nested, SECRET: 1 });
    for frame in [first, later] {
        let redacted = redaction.value(&frame);
        assert!(!redacted.to_string().contains("made-up"), "{redacted}");
        assert_untouched(&mut redaction, &redacted);
    }
}

#[test]
fn a_name_gives_a_secret_away_in_text_too() {
    for text in [
        "{\n  \"DB_PASSWORD\": \"made-up value\"\n}",
        "The settings:\n```json\n{\"apiKey\": \"made-up value\", \"cut",
        "{'client_secret': 'made-up value'}",
        "HOME=/root\nDB_PASSWORD=made-up-value\n",
        "password: made-up-0001",
        "ran with --token made-up-0001",
    ] {
        let redacted = Redaction::default().value(&json!({ "text": text }));
        assert!(!redacted.to_string().contains("made-up"), "{redacted}");
    }
}

#[test]
fn counts_kinds_names_dates_choices_and_bytes_stay() {
    let (mut redaction, bytes) = (Redaction::default(), format!("AAA/AIza{}", "B".repeat(40)));
    for value in [
        json!({ "total_tokens": 12345678, "token_type": "refresh_token", "tokens": { "input": 12345678 } }),
        json!({ "token": { "name": "Ethereum", "created": "2026-01-02T03:04:05Z", "since": "2026-01-02" } }),
        json!({ "outputSchema": { "properties": { "token": { "enum": ["ETHEREUM_MAINNET"] } } } }),
        json!({ "token": "ETHEREUM_MAINNET" }),
        json!([{ "data": bytes, "mimeType": "image/png" }, { "uri": "a:b", "blob": bytes }, format!("data:;base64,{}", bytes.repeat(6))]),
        json!("Expected a token: identifier. Set PASSWORD=$YOUR_PASSWORD first."),
    ] {
        assert_untouched(&mut redaction, &value);
    }
    assert_ne!(redaction.value(&json!({ "data": bytes }))["data"], bytes);
}

#[test]
fn a_password_that_is_an_everyday_word_spares_the_protocol() {
    let mut redaction = Redaction::default();
    redaction.value(&json!(["postgres://u:postgres@localhost", { "password": "initialize" }]));
    let tool =
        json!({ "name": "postgres", "description": "For postgresql.", "inputSchema": { "required": ["postgres"] } });
    assert_untouched(&mut redaction, &json!({ "method": "initialize", "postgres": [tool] }));
    assert_eq!(
        redaction.value(&json!({ "text": "bad login postgres!" }))["text"],
        "bad login [REDACTED:urlcreds:a942b37c]!"
    );
}

#[test]
fn a_placeholder_gives_away_its_secret_where_that_is_a_word() {
    let mut redaction = Redaction::default();
    redaction.learn_placeholders("[REDACTED:keyctx:11e84fcc]");
    assert_eq!(redaction.value(&json!("rejected: hunter2-example.")), "rejected: [REDACTED:keyctx:11e84fcc].");
}

#[test]
fn the_users_rules_add_patterns_and_keys_and_allow_keys_and_values() {
    let config =
        r#"{"patterns":[{"name":"Badge","regex":"E-\\d{3}"}],"keys":["handle"],"allow":["page_token","sk-test-.*"]}"#;
    let mut redaction = Redaction::new(RedactConfig::parse(config).ok());
    let redacted =
        redaction.value(&json!({ "a": "E-123", "userHandle": "bob", "handle": { "n": "long enough" } })).to_string();
    assert!(redacted.matches("[REDACTED:keyctx:").count() == 2 && redacted.contains("[REDACTED:badge:"), "{redacted}");
    assert_untouched(
        &mut redaction,
        &json!({ "handler": "bob", "page_token": "made-up-0001", "token": "sk-test-0000000000000000" }),
    );

    for (config, cause) in [
        (r#"{"key":["a"]}"#, "unknown field `key`"),
        (r#"{"keys":"a"}"#, "keys: invalid type"),
        (r#"{"keys":["a"],"keys":[]}"#, "duplicate field"),
        ("[]", "expected a map"),
        (r#"{"patterns":[{"name":"a","regex":"("}]}"#, "does not compile"),
        (r#"{"patterns":[{"name":"a","regex":"x*"}]}"#, "matches the empty text"),
        (r#"{"patterns":[{"name":"a","regex":"\bx"}]}"#, "one backslash"),
        (r#"{"patterns":[{"name":"a]","regex":"x"}]}"#, "the pattern name"),
    ] {
        assert!(RedactConfig::parse(config).unwrap_err().contains(cause), "{config}");
    }
}
