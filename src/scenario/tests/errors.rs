//! The messages as users read them.

use insta::assert_snapshot;

use super::*;

fn drawn(text: impl AsRef<[u8]>) -> String {
    parse(text.as_ref(), "s.yaml").unwrap_err().draw(Default::default())
}

#[test]
fn the_caret_allows_for_wide_and_escaped_characters() {
    assert_snapshot!(drawn(with("expect: { rows: [世界], \"\\e[2J\u{202e}\": 1 }")), @r#"
    error: unknown key `\u{1b}[2J\u{202e}` in `expect`
     --> s.yaml:7:23
      |
    7 | expect: { rows: [世界], "\e[2J\u{202e}": 1 }
      |                         ^^^^^^^^^^^^^^^
      |
      = fix: remove it, or use one of: boot, rows, services, tools, commands, skills, keeps, contract
    "#);
}

#[test]
fn a_long_line_is_cut_around_the_caret() {
    let message = drawn(with(&format!("expect: {{ rows: [{0}], bot: 1, tools: [{0}] }}", "a".repeat(500))));
    let lines: Vec<Vec<char>> = message.lines().map(|line| line.chars().collect()).collect();
    assert!(lines[3].len() < 200 && lines[3][lines[4].len() - 3..].starts_with(&['b', 'o', 't']), "{message}");
}

#[test]
fn unknown_keys_and_values() {
    assert_snapshot!(causes(&[
        "timeouts: { boot_ms: 1000 }",
        "timeouts: { install: 1000 }",
        "excercise: []",
        "expect: { tool: a }",
        "tools: [a]",
        "expect: { profile: web }",
        "exercise: [{ tool: a, contains: b }]",
        "recovery: { zebra: 1 }",
        "skip: [install_policy]",
        "suite: everything",
        "browser: { smoke: { kind: other, expectedText: a } }",
    ]), @r"
    s.yaml:7:13: unknown key `boot_ms` in `timeouts`
      fix: did you mean `bootMs`?
    s.yaml:7:13: unknown key `install` in `timeouts`
      fix: did you mean `installMs`?
    s.yaml:7:1: unknown key `excercise`
      fix: did you mean `exercise`?
    s.yaml:7:11: unknown key `tool` in `expect`
      fix: did you mean `tools`?
    s.yaml:7:1: unknown key `tools`
      fix: move `tools` under `expect`
    s.yaml:7:11: unknown key `profile` in `expect`
      fix: move `profile` to the top level
    s.yaml:7:23: unknown key `contains` in `exercise[0]`
      fix: move `contains` under `exercise[].expect`
    s.yaml:7:13: unknown key `zebra` in `recovery`
      fix: remove it, or use one of: onBootFailure
    s.yaml:7:8: unknown value `install_policy` for `skip[0]`
      fix: did you mean `install-policy`?
    s.yaml:7:8: unknown value `everything` for `suite`
      fix: use one of: quick, full
    s.yaml:7:27: unknown value `other` for `browser.smoke.kind`
      fix: use `turn-status-text`
    ");
}

#[test]
fn missing_keys_and_wrong_types() {
    let files = [
        HEAD.replace("schemaVersion: 1\n", ""),
        HEAD.replace("  source: .\n", ""),
        HEAD.replace("source", "build"),
        HEAD.replace("\n  version:", ""),
        HEAD.replace("notes", "[a, b]"),
        HEAD.replace("notes", "''"),
        "- a".to_owned(),
        with("env: [A=1]"),
        with("exercise: notes_add"),
        with("exercise: { tool: a, arguments: '{}' }"),
        with("config: { row: { a: .inf } }"),
    ];
    assert_snapshot!(files.map(|file| brief(&file)).concat(), @r"
    s.yaml:1:1: missing key `schemaVersion`
      fix: add `schemaVersion: 1`
    s.yaml:3:1: `subject` has no value
      fix: write `subject: { source: <source> }`
    s.yaml:3:1: missing key `subject.source`
      fix: add `source: <source>`
    s.yaml:5:6: `dsh` must be a mapping, not `0.1.0-rc.8`
      fix: write it as `{ version: <version> }`
    s.yaml:2:7: `name` must be text, not a list
      fix: give one value, in quotes if it holds `: ` or starts with `[` or `{`
    s.yaml:2:7: `name` is empty
      fix: give it a value
    s.yaml:1:1: a scenario must be a mapping, not a list
      fix: write it as `{ schemaVersion: 1, name: <name>, subject: { source: <source> }, dsh: { version: <version> } }`
    s.yaml:7:6: `env` must be a mapping, not a list
      fix: write it as `{ <key>: <value> }`
    s.yaml:7:11: `exercise[0]` must be a mapping, not `notes_add`
      fix: write it as `{ tool: <tool> }`
    s.yaml:7:33: `exercise[0].arguments` must be a mapping, not the text `{}`
      fix: write it as `{ <key>: <value> }`
    s.yaml:7:21: `.inf` is not a number that JSON can hold
      fix: use a finite number, or quote it to mean text
    ");
}

#[test]
fn versions() {
    let formats = ["2\nnewKey: 1", "0"].map(|version| HEAD.replace(": 1\n", &format!(": {version}\n")));
    let hosts =
        ["^0.1.0", "0.10", "pypi:latest", "pypi:0.2.1\n  from: npm"].map(|host| HEAD.replace("0.1.0-rc.8", host));
    assert_snapshot!(formats.iter().chain(&hosts).map(|file| brief(file)).collect::<String>(), @r"
    s.yaml:1:16: schemaVersion `2` is newer than this dsh-test, which reads 1
      fix: upgrade dsh-test
    s.yaml:1:16: `schemaVersion` must be 1, not `0`
      fix: write `schemaVersion: 1`
    s.yaml:6:12: `^0.1.0` is not an exact version
      fix: give one version such as `0.1.0-rc.8`, or a dist-tag such as `latest`
    s.yaml:6:12: `0.10` is not an exact version
      fix: give one version such as `0.1.0-rc.8`, or a dist-tag such as `latest`
    s.yaml:6:12: `latest` is a dist-tag, and PyPI has none
      fix: give one version such as `pypi:0.2.1-rc.2`
    s.yaml:6:12: `pypi:0.2.1` contradicts `dsh.from`
      fix: remove the prefix or `from`
    ");
}

#[test]
fn bad_values() {
    assert_snapshot!(causes(&[
        "timeouts: { bootMs: 30 }",
        "timeouts: { lingerMs: 2s }",
        "exercise: { tool: a, timeoutMs: 600001 }",
        "profile: ../web",
        "expect: { keeps: [a, a, /tmp/x] }",
        "expect: { keeps: '~/[a' }",
        "network: { allow: 'https://api.invalid:8443/v1' }",
        "network: { allow: 'api.invalid:0' }",
        "env: { MY-KEY: a }",
        "env: { HOME: a }",
        "env: { DSH_TEST_X: a }",
    ]), @r"
    s.yaml:7:21: `30` is out of range for `timeouts.bootMs`
      fix: use a number of milliseconds from 1000 to 300000
    s.yaml:7:23: `2s` is not a whole number for `timeouts.lingerMs`
      fix: use a number of milliseconds from 0 to 120000
    s.yaml:7:33: `600001` is out of range for `exercise[0].timeoutMs`
      fix: use a number of milliseconds from 100 to 600000
    s.yaml:7:10: `../web` is not a profile name
      fix: use only ASCII letters, digits, `_` and `-`
    s.yaml:7:25: `/tmp/x` is an absolute path, and the sandbox has its own
      fix: start it with `~/`, `$DSH_HOME/`, `$WORKSPACE/` or `$TMPDIR/`
    s.yaml:7:18: `~/[a` is not a valid glob: unclosed character class; missing ']'
      fix: correct it, or put `\` before a bracket or brace that is part of the name
    s.yaml:7:19: `network.allow` takes hosts, not URLs
      fix: write `api.invalid:8443`
    s.yaml:7:19: `api.invalid:0` is not a host
      fix: write `name`, `name:port` or `*.name`, in ASCII, with a port from 1 to 65535
    s.yaml:7:8: `MY-KEY` is not a variable name
      fix: use ASCII letters, digits and `_`, and do not start with a digit
    s.yaml:7:8: `HOME` is reserved for the sandbox
      fix: remove it from `env`
    s.yaml:7:8: `DSH_TEST_X` is reserved for the sandbox
      fix: remove it from `env`
    ");
}

#[test]
fn exercises_and_routes() {
    assert_snapshot!(causes(&[
        "exercise:\n  - arguments: {}",
        "exercise: { tool: a, command: /b }",
        "exercise: { command: /b, arguments: { a: 1 } }",
        "exercise: { command: /b, approval: deny }",
        "exercise: { command: notes list }",
        "http: { routes: { id: a, path: health } }",
        "http:\n  routes:\n    - { id: a, path: /a }\n    - { id: a, path: /b }",
    ]), @r"
    s.yaml:8:5: this exercise has neither `tool` nor `command`
      fix: add `tool: <name>` or `command: /<name>`
    s.yaml:7:22: this exercise has both `tool` and `command`
      fix: make it two exercises
    s.yaml:7:26: `arguments` is for tools, not for commands
      fix: write them in the command, as in `command: /notes list`
    s.yaml:7:26: `approval` is for tools, not for commands
      fix: remove it
    s.yaml:7:22: a command starts with `/`
      fix: write it as a user types it: `/notes list`
    s.yaml:7:32: a path must start with one `/`
      fix: write `/health`
    s.yaml:10:13: duplicate route id `a`, first used on line 9
      fix: give each route its own id
    ");
}

#[test]
fn yaml_faults() {
    assert_snapshot!(causes(&[
        "name: again",
        "expect:\n\trows: [a]",
        "expect:\n  boot: success\n\trows: [a]",
        "---\nname: second",
        "config: { row: { a: !!js process.env.A } }",
        "config: &a { row: *a }",
        "expect: { <<: text }",
        "env: { A: {{ b }} }",
        "expect:\n  keeps:\n    - **/cache",
        "profile: \"a\\qb\"",
        "expect: { rows: [a }",
    ]), @r"
    s.yaml:7:1: duplicate key `name`, first set on line 2
      fix: keep one of them, or join their contents
    s.yaml:8:1: YAML does not allow tabs for indentation
      fix: indent with spaces
    s.yaml:9:1: YAML does not allow tabs for indentation
      fix: indent with spaces
    s.yaml:7:1: the file holds more than one YAML document
      fix: keep one in each file
    s.yaml:7:21: a scenario cannot hold YAML tags
      fix: remove the tag, or quote the value if its `!` is part of the text
    s.yaml:7:19: this alias is inside its own anchor
      fix: write the value out
    s.yaml:7:15: `<<` can only merge mappings
      fix: give it the alias of a mapping, as in `<<: *defaults`
    s.yaml:7:12: a key must be text
      fix: use a plain key, and quote any value that starts with `{` or `[` but is text
    s.yaml:9:7: invalid YAML: while parsing node, found unknown anchor
      fix: quote a value that starts with this character; an alias needs its anchor earlier in the file
    s.yaml:7:10: invalid YAML: while parsing a quoted scalar, found unknown escape character
      fix: put text that holds backslashes in single quotes, or double each backslash
    s.yaml:7:20: invalid YAML: while parsing a flow sequence, expected ',' or ']'
      fix: check the indentation, quotes and brackets here and just above, and quote any value that holds `: `
    ");
}

#[test]
fn files_that_hold_no_text() {
    let files: [&[u8]; 3] = [b"# nothing yet\n", b"schemaVersion: 1\r\nname: caf\xe9\r\n", b"name: a\0b"];
    assert_snapshot!(files.map(drawn).join("\n\n"), @r"
    error: the file is empty
     --> s.yaml:1:1
      |
    1 | # nothing yet
      | ^
      |
      = fix: write a scenario in it, or remove it and pass --dsh VERSION

    error: the file is not UTF-8 text
     --> s.yaml:2:10
      |
    2 | name: caf�
      |          ^
      |
      = fix: save it as UTF-8

    error: the file is not UTF-8 text
     --> s.yaml:1:8
      |
    1 | name: a\u{0}b
      |        ^
      |
      = fix: save it as UTF-8
    ");
}
