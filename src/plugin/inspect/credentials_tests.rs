use super::*;
use crate::support::diagnostic::Diagnostic;
use crate::support::redact::samples::{Sample, samples};

fn scan(path: &str, text: &str) -> Option<Diagnostic> {
    let mut scanner = CredentialScanner::new();
    scanner.scan(path, &mut text.as_bytes()).unwrap();
    scanner.finish().pop()
}

fn is_fatal(path: &str, text: &str) -> Option<bool> {
    scan(path, text).map(|defect| defect.is_error())
}

fn noise(length: usize) -> String {
    let mut random = fastrand::Rng::with_seed(3);
    (0..length).map(|_| random.alphanumeric()).collect()
}

#[test]
fn every_shape_that_is_issued_is_found() {
    for Sample { shape, text, .. } in samples(&mut fastrand::Rng::with_seed(1)) {
        let expected = shape.issued.map(|_| !shape.may_be_public);
        assert_eq!(is_fatal("lib/a.js", &text), expected, "{text}");
    }
}

#[test]
fn settings_files_are_judged_by_key_and_value() {
    let secret = noise(24);
    for (path, template) in [
        (".env", "export API_TOKEN=\"VALUE\" # mine"),
        ("lib/.env.production", "DATABASE_URL=postgres://me:VALUE@db.invalid/x"),
        (".env.example", "MODEL_API_KEY=VALUE"),
        (".npmrc", "//h.invalid/:_authToken=VALUE"),
        (".netrc", "machine h.invalid login me password VALUE"),
        (".aws/credentials", "[default]\naws_secret_access_key = VALUE"),
        (".docker/config.json", "{\n  \"auth\": \"VALUE\"\n}"),
    ] {
        let defect = scan(path, &template.replace("VALUE", &secret)).expect(path);
        assert!(
            defect.is_error() && defect.message.starts_with(path) && !defect.message.contains(&secret),
            "{defect:?}"
        );
        for harmless in ["", "${TOKEN}", "your-key-here", "<token>", "你的密钥", "sk-xxx"] {
            assert_eq!(scan(path, &template.replace("VALUE", harmless)), None);
        }
    }
    assert_eq!(scan(".env", &format!("MAX_TOKENS=4096\nTOKEN_FILE=/run/a\nPUBLIC_KEY={secret}\nUSE_AUTH=false")), None);
    assert_eq!(is_fatal(".env", "API_KEY=ask-the-team"), Some(true));
    assert_eq!(is_fatal(".env.example", "API_KEY=ask-the-team"), None);
}

#[test]
fn tokens_are_found_in_any_text_but_stand_ins_are_not() {
    let token = ["gh", "p_", &noise(36)].concat();
    assert_eq!(is_fatal("lib/a.js", &format!("const t = '{token}'")), Some(true));
    assert_eq!(is_fatal("test/a.js", &token), Some(false));
    assert_eq!(is_fatal("a.js", &format!("AAAA{token}AAAA")), None);
    assert_eq!(is_fatal("a.png", &format!("\0 {token}")), None);
    for body in ["x".repeat(36), "0123456789".repeat(4)[..36].to_owned()] {
        assert_eq!(is_fatal("README.md", &["gh", "p_", &body].concat()), None);
    }
}

#[test]
fn a_token_is_found_wherever_the_chunks_are_cut() {
    let token = ["np", "m_", &noise(36)].concat();
    let chunk = CHUNK_BYTES as usize;
    for offset in [chunk - OVERLAP_BYTES - 1, chunk - OVERLAP_BYTES, chunk - 10, chunk - token.len(), 2 * chunk] {
        let message = scan("a.js", &("\n".repeat(offset) + &token)).unwrap().message;
        assert!(message.starts_with(&format!("a.js:{} holds an npm token", offset + 1)), "{message}");
    }
}

#[test]
fn a_private_key_needs_a_body() {
    let header = ["-----BEGIN ", "PRIVATE KEY-----"].concat();
    assert_eq!(is_fatal("key.pem", &format!("{header}\n{}", noise(64))), Some(true));
    assert_eq!(is_fatal("account.json", &format!(r#"{{"private_key":"{header}\n{}"}}"#, noise(64))), Some(true));
    assert_eq!(is_fatal("__fixtures__/key.pem", &format!("{header}\n{}", noise(64))), Some(false));
    assert_eq!(is_fatal("pem.js", &format!("text.startsWith('{header}')")), None);
}
