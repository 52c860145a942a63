use clap::ValueEnum;
use serde_json::json;

use super::*;

#[test]
fn every_example_scenario_loads() {
    let examples = walkdir::WalkDir::new(concat!(env!("CARGO_MANIFEST_DIR"), "/scenarios")).into_iter().flatten();
    let files: Vec<_> = examples.filter(|entry| entry.file_name() == FILE_NAME).collect();
    assert!(!files.is_empty());
    for file in files {
        load(file.path()).unwrap_or_else(|error| panic!("{error}"));
    }
}

#[test]
fn the_required_keys_alone_give_the_defaults() {
    let defaults = Scenario::new("notes".into(), ".".into(), Dsh::parse("0.1.0-rc.8").unwrap());
    assert_eq!(parsed(HEAD), defaults);
    assert_eq!(parsed(&with("suite: quick\ntimeouts: { bootMs: 30000 }")).digest(), defaults.digest());
    assert_ne!(parsed(FULL).digest(), defaults.digest());
    insta::assert_snapshot!(defaults.digest(), @"sha256:e379d56eb13765da00590fd73417d09677484b9fbd0d3df3f226143e4ffce8fc");
}

#[test]
fn a_clean_file_means_what_serde_alone_would_read() {
    assert_eq!(parsed(FULL), serde_yaml::from_str::<Scenario>(FULL).unwrap());
}

#[test]
fn the_way_a_file_was_saved_makes_no_difference() {
    let utf16 = |text: &str, bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let windows = format!("\u{feff}{}", FULL.replace('\n', "\r\n"));
    let json = serde_json::to_string_pretty(&parsed(FULL)).unwrap();
    for bytes in [
        utf16(&windows, u16::to_le_bytes),
        utf16(&windows, u16::to_be_bytes),
        utf16(FULL, u16::to_le_bytes),
        utf16(FULL, u16::to_be_bytes),
        windows.into_bytes(),
        FULL.replace('\n', "\r").into_bytes(),
        format!("# comment\n---\n$schema: ./schema.json # comment{FULL}---\n").into_bytes(),
        json.replace("  ", "\t").replace(": ", ":\t").into_bytes(),
    ] {
        assert_eq!(parse(&bytes, "s").unwrap_or_else(|error| panic!("{error}")), parsed(FULL));
    }
}

#[test]
fn json_may_escape_a_character_as_a_surrogate_pair() {
    let json = r#"{"schemaVersion":1,"name":"\ud83d\ude00\/\\ud83d\\ude00","subject":{"source":"."},"dsh":{"version":"next"}}"#;
    assert_eq!(parsed(json).name, r"😀/\ud83d\ude00");
}

#[test]
fn loose_spellings_equal_the_strict_ones() {
    for (loose, strict) in [
        ("expect:\nprofile: ~\nexercise:\ntimeouts:\n  bootMs:", ""),
        ("expect:\n  rows:\n  tools:\n    - a\n    -\n    - b\n    - a", "expect: { tools: [a, b] }"),
        ("expect: { rows: a }\nskip: turn", "expect: { rows: [a] }\nskip: [turn]"),
        ("exercise:\n  tool: a\n  arguments:\n  expect:\n    equals:", "exercise: [{ tool: a, arguments: {} }]"),
        (
            "exercise: { tool: a, expect: { contains: 1.50 } }",
            "exercise: [{ tool: a, expect: { contains: ['1.50'] } }]",
        ),
        ("timeouts: { bootMs: '8000', installMs: 1e4 }", "timeouts: { bootMs: 8000, installMs: 10000 }"),
        ("env: { A: 1.10, B: True, C: 007, D: }", "env: { A: '1.10', B: 'True', C: '007', D: '' }"),
        ("observers: { ports: off, canary: false }", "observers: { ports: 'off', canary: 'off' }"),
        ("config:\n  a:", "config: { a: {} }"),
        (
            "exercise:\n  - &call { tool: a, timeoutMs: 100 }\n  - *call\n  - { tool: b, <<: [*call, { timeoutMs: 200 }] }",
            "exercise: [{ tool: a, timeoutMs: 100 }, { tool: a, timeoutMs: 100 }, { tool: b, timeoutMs: 100 }]",
        ),
    ] {
        assert_eq!(parsed(&with(loose)), serde_yaml::from_str(&with(strict)).unwrap(), "{loose}");
    }
    assert_eq!(parsed(&HEAD.replace(": 1\n", ": \"1\"\n").replace("0.1.0", "v0.1.0")), parsed(HEAD));
    assert_eq!(parsed(&HEAD.replace("notes", "1.10")).name, "1.10");
    for host in ["pypi:0.2.1rc2", "0.2.1rc2\n  from: pypi"] {
        assert_eq!(parsed(&HEAD.replace("0.1.0-rc.8", host)).dsh.to_string(), "pypi:0.2.1-rc.2");
    }
}

#[test]
fn data_keeps_its_types_nulls_and_repeats() {
    let arguments = "{ a: , b: [null, 1, 1, '1', -0x10, no, True, inf], 3: 100000000000000000000 }";
    let scenario = parsed(&with(&format!("exercise: {{ tool: t, arguments: {arguments}, expect: {{ json: ~ }} }}")));
    let expected = json!({ "a": null, "b": [null, 1, 1, "1", -16, "no", true, "inf"], "3": 1e20 });
    assert_eq!(json!(scenario.exercise[0].arguments), expected);
    assert_eq!(scenario.exercise[0].expect.json, Some(json!(null)));
}

#[test]
fn checks_go_by_the_names_in_skip() {
    for &check in Check::value_variants() {
        assert!(parsed(HEAD).runs(check));
        assert!(!parsed(&with(&format!("skip: {}", check.as_str()))).runs(check));
    }
}

#[test]
fn profile_names_are_single_words() {
    assert_eq!(validate_profile("my_Profile-2"), Ok(()));
    assert!(["", "..", "a/b", "a b", "é"].iter().all(|name| validate_profile(name).is_err()));
}

#[test]
fn the_schema_accepts_clean_files_and_holds_the_bounds() {
    let validator = jsonschema::draft202012::new(&schema()).unwrap();
    let is_valid = |text: &str| validator.is_valid(&serde_yaml::from_str(text).unwrap());
    assert!(is_valid(FULL) && is_valid(&with("$schema: ./schema.json")));
    assert!(validator.is_valid(&json!(parsed(HEAD))));
    for rest in ["timeouts: { bootMs: 999 }", "profile: a/b", "expect: { rows: [''] }", "other: 1"] {
        assert!(!is_valid(&with(rest)), "{rest}");
    }
    assert!(!is_valid(&HEAD.replace(": 1\n", ": 2\n")));
}

#[test]
fn only_regular_files_within_the_limit_are_read() {
    let directory = tempfile::tempdir().unwrap();
    let refusal = |name: &str| load(&directory.path().join(name)).unwrap_err().to_string();
    assert!(refusal("").contains("this is a directory"));
    assert!(refusal("absent").contains("there is no such file"));
    std::fs::File::create(directory.path().join("large")).unwrap().set_len(8 << 20).unwrap();
    assert!(refusal("large").contains("the limit of 1 MiB"));
    if cfg!(unix) {
        assert!(std::process::Command::new("mkfifo").arg(directory.path().join("fifo")).status().unwrap().success());
        assert!(refusal("fifo").contains("not a regular file"));
    }
}

#[test]
fn limits_are_named() {
    let in_config = |rows: String| with(&format!("config:\n  row:\n{rows}"));
    let nested = |levels: usize, inner: &str| format!("{}{inner}{}", "[".repeat(levels), "]".repeat(levels));
    let aliases = |anchor: usize, count: usize| format!("*a{anchor},").repeat(count);
    let laughs: String =
        (1..10).map(|level| format!("    a{level}: &a{level} [{}]\n", aliases(level - 1, 9))).collect();

    parsed(&in_config(format!("    a: {}", nested(61, ""))));
    for (rows, limit) in [
        (format!("    a: {}", nested(62, "")), "64 levels"),
        (format!("    a: {}", "[".repeat(500_000)), "64 levels"),
        (format!("    {}", "- ".repeat(400_000)), "64 levels"),
        (format!("    a: &a {}\n    b: {}", nested(40, ""), nested(40, "*a")), "64 levels"),
        (format!("    a0: &a0 lol\n{laughs}"), "200,000 nodes"),
        (format!("    a0: &a0 {}\n    b: [{}]", "x".repeat(100_000), aliases(0, 1000)), "16 MiB"),
    ] {
        let message = error(in_config(rows));
        assert!(message.contains(&format!("the limit of {limit}")) && message.len() < 600, "{message}");
    }
}
