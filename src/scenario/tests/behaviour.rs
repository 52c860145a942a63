//! `tests`, `mocks` and `extends`.

use std::path::Path;

use insta::assert_snapshot;

use super::*;
use crate::support::testing::tree;

fn step(text: &str) -> String {
    format!("tests: [{{ name: a, steps: [{text}] }}]")
}

fn route(text: &str) -> String {
    format!("mocks: [{{ host: a.invalid, routes: [{text}] }}]")
}

/// The last of the files, with the others beside it.
fn extending(files: &[(&str, &str)]) -> Result<Scenario, String> {
    let root = tree(files);
    let folder = dunce::canonicalize(root.path()).unwrap();
    let without_folder = |text: String| text.replace('\\', "/").replace(&format!("{}/", folder.display()), "");
    load(&folder.join(files.last().unwrap().0)).map_err(|error| without_folder(error.to_string()))
}

#[test]
fn short_forms_equal_the_long_ones() {
    for (short, long) in [
        ("{ request: /a }", "{ request: { path: /a } }"),
        ("{ open: start }, { see: 404 }", "{ open: start }, { see: { text: '404' } }"),
        (
            "{ open: start }, { fill: { Version: 1.10, Zip: 007 } }",
            "{ open: start }, { fill: { Version: '1.10', Zip: '007' } }",
        ),
        ("{ tool: a, capture: { id: /id } }", "{ tool: a, capture: { id: { pointer: /id } } }"),
        ("{ tool: a, expect: { matches: a, absent: b } }", "{ tool: a, expect: { matches: [a], absent: [b] } }"),
        ("{ say: yes, sent: { contains: no } }", "{ say: 'yes', sent: { contains: ['no'] } }"),
    ] {
        assert_eq!(parsed(&with(&step(short))), parsed(&with(&step(long))), "{short}");
    }
    let typed = route("{ path: /a, query: { page: 02 }, headers: { x-v: 1.0 }, reply: { text: 1.50 } }");
    let quoted = route("{ path: /a, query: { page: '02' }, headers: { x-v: '1.0' }, reply: { text: '1.50' } }");
    assert_eq!(parsed(&with(&typed)), parsed(&with(&quoted)));
}

#[test]
fn faulty_steps() {
    let steps = [
        "",
        "{ expect: { equals: a } }",
        "{ tool: a, command: /b }",
        "{ tool: a, expect: { status: 200 } }",
        "{ say: Hi, expect: { contains: a } }",
        "{ say: Hi, model: [{ call: a, text: b }] }",
        "{ say: Hi, model: [{ text: b, expect: { contains: a } }] }",
        "{ tool: a, capture: { id: id } }",
        "{ tool: a, capture: { id: /id } }, { tool: b, arguments: { id: '${ids}' } }",
        "{ tool: a, expect: { matches: '(' } }",
        "{ request: { path: /a, json: 1, text: b } }",
        "{ request: { path: /a, method: FETCH } }",
        "{ request: 'https://a.invalid/b' }",
        "{ file: notes.json }",
        "{ file: ~/../a }",
        "{ file: ~/a, expect: { exists: false, contains: a } }",
        "{ restart: false }",
        "{ open: setings }",
        "{ click: Save }",
        "{ open: start }, { restart: true }, { see: a }",
        "{ open: start }, { see: }",
        "{ open: start }, { click: { text: a, count: 2 } }",
        "{ clik: Save }",
    ]
    .map(step);
    assert_snapshot!(causes(&steps.each_ref().map(String::as_str)), @r"
    s.yaml:7:20: this test has no steps
      fix: add one, such as `- tool: <name>`
    s.yaml:7:28: this step does nothing
      fix: add one of: tool, command, request, file, restart, say, open, click, fill, see
    s.yaml:7:39: this step has both `tool` and `command`
      fix: make it two steps, each starting with `- `
    s.yaml:7:49: `expect.status` does not go with `tool`
      fix: remove it; it goes with `request`
    s.yaml:7:39: `expect` does not go with `say`
      fix: move it to a call under `model`, or use `sent`
    s.yaml:7:47: a reply with `text` has no other key
      fix: make the call a reply of its own, before this one
    s.yaml:7:47: a reply with `text` has no other key
      fix: make the call a reply of its own, before this one
    s.yaml:7:54: `id` is not a JSON pointer
      fix: write `/id`, or `{ matches: <regular expression> }`
    s.yaml:7:91: no earlier step captures `ids`
      fix: capture it in an earlier step of this test, or write `$${` for a plain `${`
    s.yaml:7:58: the regular expression `(` is not valid: unclosed group
      fix: put `\` before a plain `(`, `[`, `*` or `+`, and the whole in single quotes
    s.yaml:7:60: there is both `json` and `text`
      fix: keep the one that is the body
    s.yaml:7:59: unknown method `FETCH`
      fix: use one of: GET, HEAD, POST, PUT, PATCH, DELETE, OPTIONS
    s.yaml:7:39: a path must start with one `/`
      fix: write `/b`
    s.yaml:7:36: `notes.json` is in none of the sandbox's folders
      fix: name a file, and start it with `~/`, `$DSH_HOME/`, `$WORKSPACE/` or `$TMPDIR/`
    s.yaml:7:36: `~/../a` climbs out of its directory with `..`
      fix: start it with `~/`, `$DSH_HOME/`, `$WORKSPACE/` or `$TMPDIR/`
    s.yaml:7:59: a file that does not exist has no text
      fix: remove the other keys
    s.yaml:7:39: `restart: false` does nothing
      fix: remove the step
    s.yaml:7:36: `setings` is no place to open
      fix: use `start`, `session`, `settings` or a path, and then `click` your way on
    s.yaml:7:28: no page is open here
      fix: put `- open: start` or `- open: settings` first
    s.yaml:7:64: no page is open here
      fix: put `- open: start` or `- open: settings` first
    s.yaml:7:47: `see` has no value
      fix: put `: ` and a value after it; quote text that starts with `#`, or that holds a comma inside `{ }`
    s.yaml:7:54: `count` is for `see`
      fix: remove it
    s.yaml:7:30: unknown key `clik` in `tests[0].steps[0]`
      fix: did you mean `click`?
    ");
}

#[test]
fn faulty_tests_and_mocks() {
    assert_snapshot!(causes(&[
        "tests: [{ name: a, steps: [{ tool: a }] }, { name: a, steps: [{ tool: a }] }]",
        "tests: [{ name: a, files: { /etc/a: b }, steps: [{ tool: a }] }]",
        "tests: [{ name: a, files: { ~/a: { b: 1 } }, steps: [{ tool: a }] }]",
        "mocks: [{ host: 'https://a.invalid/v1', routes: [] }]",
        "mocks: [{ host: localhost, routes: [] }]",
        "mocks: [{ host: '*.a.invalid', routes: [] }]",
        &route("{ path: '/a?b=1', reply: {} }"),
        &route("{ path: /a, status: 404 }"),
        &route("{ path: /a, reply: { headers: { a: \"b\\r\\nc: d\" } } }"),
        &route("{ path: /a, reply: { headers: { Content-Length: 1 } } }"),
    ]), @r"
    s.yaml:7:52: duplicate test name `a`, first used on line 7
      fix: give each test its own name
    s.yaml:7:29: `/etc/a` is in none of the sandbox's folders
      fix: name a file, and start it with `~/`, `$DSH_HOME/`, `$WORKSPACE/` or `$TMPDIR/`
    s.yaml:7:34: `tests[0].files.~/a` must be text, not a mapping
      fix: give one value, in quotes if it holds `: ` or starts with `[` or `{`
    s.yaml:7:17: a mock takes hosts, not URLs
      fix: write `a.invalid`
    s.yaml:7:17: `localhost` is the sandbox itself, so it cannot be mocked
      fix: mock a name such as `api.invalid`, and point the plugin there under `config` or `env`
    s.yaml:7:17: `*.a.invalid` is not one host
      fix: write a mock for each name
    s.yaml:7:45: a route's path has no query
      fix: move what follows the `?` under `query`, as in `query: { page: 2 }`
    s.yaml:7:49: unknown key `status` in `mocks[0].routes[0]`
      fix: move `status` under `mocks[].routes[].reply`
    s.yaml:7:69: `a` has a value that no header can hold
      fix: write one line of ASCII
    s.yaml:7:69: `Content-Length` follows from the body
      fix: leave out content-length, transfer-encoding
    ");
}

#[test]
fn yaml_that_says_something_else_is_refused() {
    assert_snapshot!(causes(&[
        &step("{ tool: a, arguments: { text: Hello, world } }"),
        &step("{ tool: a, arguments: { id: ${id} } }"),
        &step("{ tool: a, expect: { absent: [undefined, null] } }"),
        &step("{ tool: a, contains: b }"),
        &step("{ file: ~/a, expect: { absent: true } }"),
        &step("{ open: start }, { fill: { 名称：牛奶 } }"),
        &route("{ path: /a, reply: { json: {id:1} } }"),
        &route(r#"{ path: /a, reply: { json: '{"id":1}' } }"#),
        "tests:\n- name: a\n  steps:\n  - tool: a\n    expect:\n      contains: #urgent",
        "exercise:\n- tool: a\n  expect:\n    matches: #\\d+",
    ]), @r"
    s.yaml:7:65: `world` has no value
      fix: put `: ` and a value after it; quote text that starts with `#`, or that holds a comma inside `{ }`
    s.yaml:7:57: invalid YAML: while parsing a flow mapping, did not find expected ',' or '}'
      fix: inside `{ }` or `[ ]`, put text that holds `${` in quotes
    s.yaml:7:69: `null` is no value
      fix: remove it, or put it in quotes if it is text or starts with `#`
    s.yaml:7:39: unknown key `contains` in `tests[0].steps[0]`
      fix: move `contains` under `tests[].steps[].expect`
    s.yaml:7:51: `absent` lists text that must not be there
      fix: write `exists: false` for a file that must not exist, or put the word in quotes
    s.yaml:7:55: `名称：牛奶` has no value
      fix: put `: ` and a value after it; quote text that starts with `#`, or that holds a comma inside `{ }`
    s.yaml:7:65: `id:1` has no value
      fix: put `: ` and a value after it; quote text that starts with `#`, or that holds a comma inside `{ }`
    s.yaml:7:58: `json` is given as text, so it would be one JSON string
      fix: leave out the quotes or the `|` around it
    s.yaml:12:7: `contains` has no value
      fix: put `: ` and a value after it; quote text that starts with `#`, or that holds a comma inside `{ }`
    s.yaml:10:5: `matches` has no value
      fix: put `: ` and a value after it; quote text that starts with `#`, or that holds a comma inside `{ }`
    ");
    let data = parsed(&with(&step(r#"{ tool: a, arguments: { a: [null], json: '{}', absent: true } }"#)));
    assert_eq!(
        serde_json::to_string(&data.tests[0].steps[0].arguments).unwrap(),
        r#"{"a":[null],"json":"{}","absent":true}"#
    );
}

#[test]
fn extends_joins_mappings_and_replaces_the_rest() {
    let base = with("profile: web\nenv: { A: a, B: b }\nexpect: { tools: [a], rows: [b] }");
    let own = "\u{feff}extends: ..\\base.yaml\r\nname: more\r\nprofile:\r\nenv: { B: c }\r\nexpect: { tools: [c] }\r\n";
    let whole = with("env: { A: a, B: c }\nexpect: { tools: [c], rows: [b] }").replace("notes", "more");
    let scenario = extending(&[("base.yaml", &base), ("test/own.yaml", own)]).unwrap();
    assert_eq!(scenario, parsed(&whole));
}

#[test]
fn a_path_is_relative_to_the_file_that_has_it() {
    let root = tree(&[("base.yaml", HEAD), ("test/own.yaml", "extends: ../base.yaml\nsubject: { updateFrom: v1 }")]);
    let (_, file) = ScenarioFile::open(&root.path().join("test/own.yaml")).unwrap();
    let is_in_test = |key| file.folder_of(key).ends_with("test");
    assert_eq!(["subject.source", "subject.updateFrom"].map(is_in_test), [false, true]);
}

#[test]
fn a_fault_of_extends_is_shown_in_the_file_that_has_it() {
    let chain: Vec<_> = (0..9).map(|n| (format!("{n}.yaml"), format!("extends: {}.yaml", n - 1))).collect();
    let chain: Vec<_> = chain.iter().map(|(name, text)| (name.as_str(), text.as_str())).collect();
    let faults = [
        extending(&[("a.yaml", &with("suit: full")), ("b.yaml", "extends: a.yaml")]),
        extending(&[("a.yaml", "extends: b.yaml"), ("b.yaml", "extends: ./a.yaml")]),
        extending(&[("b.yaml", "extends: absent.yaml")]),
        extending(&[("b.yaml", "extends: [a.yaml, c.yaml]")]),
        extending(&[(".env", "KEY=secret"), ("b.yaml", "extends: .env")]),
        extending(&chain),
    ];
    assert_snapshot!(faults.map(|it| it.unwrap_err().lines().next().unwrap().to_owned()).join("\n"), @r"
    a.yaml:7:1: unknown key `suit`
    a.yaml:1:10: `extends` leads back to a file that extends this one
    b.yaml:1:10: `extends` names absent.yaml: there is no such file
    b.yaml:1:10: `extends` must be one path
    b.yaml:1:10: `.env` is not a scenario's file
    1.yaml:1:10: `extends` goes past the limit of 8 files
    ");
}

#[test]
fn all_finds_the_main_scenario_and_each_further_one_that_git_keeps() {
    let names = ["dsh-testkit.yaml", "a.dsh-test.yml", "test/b.dsh-test.yaml"];
    let passed_over = ["node_modules/a/c.dsh-test.yaml", "built/d.dsh-test.yaml", "test/other.yaml"];
    let files = names.iter().chain(&passed_over).map(|name| (*name, "")).chain([(".gitignore", "built/")]);
    let root = tree(&Vec::from_iter(files));
    let found = all_below(root.path());
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.strip_prefix(root.path()).unwrap())), names.map(Path::new));
}
