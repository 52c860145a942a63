use base64::Engine;
use base64::engine::general_purpose::{STANDARD, URL_SAFE_NO_PAD};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::prelude::*;
use serde_json::json;

use super::names::{Naming, naming};
use super::samples::{piece_in, samples};
use super::*;
use crate::support::text::{escape_controls, excerpt, sanitise};

fn knowing(secrets: &[&str]) -> Redactor {
    Redactor::new(secrets.iter().map(|secret| (*secret).to_owned()))
}

fn fake(prefix: &str, length: usize) -> String {
    prefix.chars().chain("A1B2C3".chars().cycle().take(length)).collect()
}

fn pem_line(edge: &str) -> String {
    ["-----", edge, " RSA PRIVATE", " KEY-----"].concat()
}

/// `text` as other programs would encode it.
fn encoded(text: &str) -> [(Encoding, String); 6] {
    [
        (Encoding::Plain, text.to_owned()),
        (Encoding::Base64, STANDARD.encode(text)),
        (Encoding::Base64, URL_SAFE_NO_PAD.encode(text)),
        (Encoding::Hex, hex::encode(text)),
        (Encoding::Hex, hex::encode_upper(text)),
        (Encoding::Url, url::form_urlencoded::byte_serialize(text.as_bytes()).collect()),
    ]
}

#[test]
fn the_canary_is_found_in_every_encoding_and_alignment() {
    let canary = Canary::generate();
    for before in ["", "a", "ab", "KEY="] {
        for (encoding, text) in encoded(&format!("{before}{}\nNEXT=1", canary.value())) {
            let in_binary = [b"\xff\0", text.as_bytes(), b"\xc3"].concat();
            assert_eq!(canary.find(&in_binary), Some(encoding), "{text}");
        }
    }
    let lower = utf8_percent_encode(canary.value(), NON_ALPHANUMERIC).to_string();
    let lower = lower.replace("%2F", "%2f").replace("%2B", "%2b").replace("%3D", "%3d");
    assert_eq!(canary.find(lower.as_bytes()), Some(Encoding::Url));
}

#[test]
fn a_canary_is_unique_and_stays_out_of_debug_output() {
    let canary = Canary::generate();
    assert_eq!(canary.value().len(), 40);
    assert_eq!(canary.find(Canary::generate().value().as_bytes()), None);
    assert_eq!(canary.needles()[0], (Encoding::Plain, canary.value().to_owned()));
    assert_eq!(format!("{canary:?} {:?}", knowing(&[canary.value()])), "Canary { .. } Redactor { .. }");
}

#[test]
fn known_secrets_are_replaced() {
    assert_eq!(knowing(&["short", ""]).redact("short"), "short");
    assert_eq!(knowing(&["abcdef", "defghi"]).redact("<abcdefghi>"), "<[redacted]>");
    assert_eq!(knowing(&["say \"hi\""]).redact(r#"{"a":"say \"hi\""}"#), r#"{"a":"[redacted]"}"#);
    assert_eq!(knowing(&["redacted"]).redact("redacted [redacted]"), "[redacted] [redacted]");
    assert_eq!(knowing(&["abcdef"]).redact(&fake("abcdefsk-", 32)), "[redacted][redacted]");
}

#[test]
fn tokens_are_told_by_their_prefix() {
    for (prefix, length) in
        [("npm_", 36), ("ghp_", 36), ("github_pat_", 82), ("sk-", 32), ("sk-proj-a_", 40), ("AKIA", 16)]
    {
        for before in ["", "密钥", "\x1b[32m", r"a\n"] {
            let text = format!("{before}{}, then", fake(prefix, length));
            assert_eq!(knowing(&[]).redact(&text), format!("{before}[redacted], then"));
        }
    }
}

#[test]
fn credentials_are_told_by_their_surroundings() {
    for (before, credential, after) in [
        ("Authorization: Bearer ", "x", "\nnext"),
        ("{ 'authorization': 'Basic ", "eDp5", "' }"),
        ("//mirror.invalid/:_authToken=", "x", "\n"),
        ("https://a.invalid/?page=1&token=", "é1", "&page=2"),
        ("SERVICE_API_KEY=", "made-up-1", " next"),
        (r#"{\"clientSecret\": \""#, "made-up-1", r#"\"}"#),
        ("run --password ", "made-up-1", ""),
        ("_auth=", "eDp5", ""),
        ("git+https://", "x", "@a.invalid/repo"),
        ("postgres://", "me:p@ss", "@db.invalid/main"),
    ] {
        let text = [before, credential, after].concat();
        assert_eq!(knowing(&[]).redact(&text), [before, "[redacted]", after].concat());
    }
}

#[test]
fn private_keys_are_replaced_whole_even_if_cut_short() {
    let (begin, body, end) = (pem_line("BEGIN"), fake("", 64), pem_line("END"));
    for key in [
        format!("{begin}\n{body}\nQQ==\n{end}"),
        format!("{begin}\\n{body}\\n{end}"),
        format!("{begin}\n[my-plugin] {body}\n[my-plugin] {end}"),
        format!("{begin}\n{body}\n{body}"),
    ] {
        assert_eq!(knowing(&[]).redact(&format!("key: {key}\nnext line")), "key: [redacted]\nnext line");
    }
}

#[test]
fn no_cut_leaves_a_piece_of_a_secret() {
    let known = "Qx7Zp 密钥/2Lm9\"Vw4Rt6";
    let redactor = knowing(&[known]);
    let shaped = samples(&mut fastrand::Rng::with_seed(1)).into_iter().map(|sample| (sample.text, sample.body));
    let spelt = encoded(known).map(|(_, text)| (text.clone(), text));
    for (text, body) in shaped.chain(spelt) {
        for length in 0..=text.len() + 5 {
            let redacted = redactor.redact(&excerpt(&format!("a: {text} b"), length));
            assert_eq!(piece_in(&body, &redacted), None, "{redacted}");
        }
    }
    assert_eq!(
        redactor.redact("Qx7… Qx7Z… Qx7Zp \u{fffd}… a sentence…"),
        "Qx7… [redacted]… [redacted]\u{fffd}… a sentence…"
    );
}

#[test]
fn a_secret_of_several_lines_is_found_line_by_line() {
    assert_eq!(knowing(&["first line\r\n  second line"]).redact("> second line"), "> [redacted]");
    assert!(GivenSecret::new(String::new(), "first line\nsecond line\n").is_in("> second line"));
    let last_lines = format!("{}\nQQ==\n{}", fake("", 64), pem_line("END"));
    assert_eq!(knowing(&[]).redact(&last_lines), "[redacted]");
}

#[test]
fn names_are_graded() {
    for (expected, names) in [
        (Naming::Secret, "apiKey X-API-KEY NPM_TOKEN_2 _authToken db.pass privateKey credentials Cookie userPin"),
        (Naming::Vague, "key STRIPE_KEY issueKey auth"),
        (Naming::Related, "TOKEN_FILE maxTokens apiKeyEnv MYKEY KEY_OF_SERVICE"),
        (Naming::Plain, "SORT_KEY publicKey hotkey keyword author bypass shipping"),
    ] {
        names.split(' ').for_each(|name| assert_eq!(naming(name), expected, "{name}"));
    }
}

#[test]
fn ordinary_text_is_left_alone() {
    for text in [
        "npm_config_user_agent npm_package_devDependencies_typescript",
        "task-0123456789abcdef0123456789abcdef sk-some-rather-long-package-name",
        &format!("sha512-{} sha256:{}", STANDARD.encode([0xfb; 64]), "ab12".repeat(16)),
        "https://mirror.invalid/@scope/name@1.0.0 git+ssh://git@a.invalid/repo http://127.0.0.1:80/?to=a@b.invalid",
        "_authToken=${NPM_TOKEN} Authorization: missing, unexpected token=x, ?max_tokens=5",
        "Bearer authentication, token: identifier, { apiKey: config.apiKey, issueKey: 'PROJ-1234' }, the token 12345678",
        &format!("expected {} at the start", pem_line("BEGIN")),
    ] {
        assert_eq!(knowing(&["not in there"]).redact(text), text);
    }
}

#[test]
fn json_loses_secrets_in_values_and_keys() {
    let mut value = json!({ "a": [{ "b": "x hunter22" }, 7], "hunter22": 1, "hunter33": 2, "Authorization": "x" });
    knowing(&["hunter22", "hunter33"]).redact_json(&mut value);
    let expected = json!({
        "a": [{ "b": "x [redacted]" }, 7], "[redacted]": 1, "[redacted] (3)": 2, "Authorization": "[redacted]"
    });
    assert_eq!(value, expected);
}

/// Quadratic work on any of these would not finish.
#[test]
fn repeated_near_misses_stay_linear() {
    for unit in
        [&(pem_line("BEGIN") + " x\n"), "https://a:", "aaaaa", "[1;", "sk-", "\x1b]0;", "token", "token=a", "a…"]
    {
        let text = unit.repeat((256 << 10) / unit.len());
        assert_eq!(knowing(&["aaaaaab"]).redact(&text), text);
        assert!(!sanitise(&text).contains('\x1b'));
    }
}

#[test]
fn sanitise_leaves_only_what_can_be_read() {
    for (raw, clean) in [
        ("\x1b[1;31mred\x1b[0m\x1b(B\t世界\n", "red\t世界\n"),
        ("\x1b]0;title\x07a\x1b]8;;http://a.invalid\x1b\\link\x1b]8;;\x1b\\", "alink"),
        ("\x1b]never ended\nnext\x07", "never ended\nnext\\u{7}"),
        ("a\r\nb\rc\n\nd", "a\nb\nc\n\nd"),
        ("\0\x7f\u{9b}\u{202e}\u{ffff}\x1b", r"\u{0}\u{7f}\u{9b}\u{202e}\u{ffff}\u{1b}"),
    ] {
        assert_eq!(sanitise(raw), clean);
    }
    assert_eq!(escape_controls("\x1b[0m\t\n"), r"\u{1b}[0m\t\n");
}

#[test]
fn excerpts_count_characters() {
    assert_eq!([0, 1, 3, 4].map(|max_chars| excerpt("世界你好", max_chars)), ["", "…", "世界…", "世界你好"]);
}

fn log_fragment() -> impl Strategy<Value = String> {
    let fixed =
        ["hunter22", "[redacted]", "https://", "@", ":", "?token=", "_authToken=", "authorization: token ", " "];
    let mut fragments = fixed.map(str::to_owned).to_vec();
    fragments.extend([fake("npm_", 36), fake("sk-", 32), fake("AKIA", 16), pem_line("BEGIN"), pem_line("END")]);
    prop_oneof![3 => prop::sample::select(fragments), 1 => "\\PC{0,4}"]
}

proptest! {
    #![proptest_config(crate::support::seeded())]

    #[test]
    fn no_secret_survives_in_any_encoding(secret in "\\PC{6,30}", before in "\\PC{0,6}", after in "\\PC{0,6}") {
        let redactor = knowing(&[&secret]);
        let surroundings = encoded(&format!("{before}{after}"));
        for ((_, text), (_, without)) in encoded(&format!("{before}{secret}{after}")).into_iter().zip(surroundings) {
            let redacted = redactor.redact(&text);
            // Base64 keeps the digits that the secret shares with its neighbours, and padding.
            prop_assert!(redacted.replace("[redacted]", "").len() <= without.len() + 4, "{redacted}");
            prop_assert!(redacted.contains("[redacted]") && !redacted.contains(&secret));
        }
    }

    #[test]
    fn redacting_twice_changes_nothing(fragments in prop::collection::vec(log_fragment(), 0..12)) {
        let redactor = knowing(&["hunter22"]);
        let once = redactor.redact(&fragments.concat());
        prop_assert_eq!(redactor.redact(&once), once);
    }

    #[test]
    fn sanitising_twice_changes_nothing(text in r"[\x1b\x07\x00\r\n\[\]\\0;m\x{9c}\x{202e}é]{0,24}") {
        let once = sanitise(&text);
        prop_assert!(once.chars().all(|character| character == '\n' || !character.is_control()));
        prop_assert_eq!(sanitise(&once), once);
    }
}
