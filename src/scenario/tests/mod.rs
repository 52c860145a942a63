mod behaviour;
mod errors;
mod loading;
mod properties;

use super::*;

const HEAD: &str = "schemaVersion: 1\nname: notes\nsubject:\n  source: .\ndsh:\n  version: 0.1.0-rc.8\n";

/// Sets every key.
const FULL: &str = r#"
schemaVersion: 1
name: 笔记
suite: full
subject: { source: ./我的 插件, updateFrom: ../old, build: make }
dsh: { version: 0.2.1-rc.2, from: pypi }
profile: web
with: [../store, memory@1.0.0]
config:
  notes: { limit: 3, folder: null }
env: { LEVEL: debug }
expect:
  boot: success
  rows: [notes]
  services: [notes]
  tools: [notes_add]
  commands: [{ name: notes, when: after-update }]
  skills: [note-taking]
  keeps: ["~/.notes/**"]
exercise:
  - tool: notes_add
    arguments:
      text: |
        two
        lines
    approval: allow
    when: before-update
    timeoutMs: 100
    expect: { equals: null, contains: [added], json: { id: 1.5 }, error: false }
  - command: /notes list
    expect: { error: denied }
http:
  routes:
    - { id: health, path: /health, expect: { status: 204, json: { version: $subject.packageVersion } } }
    - { id: old, path: /old, when: before-update }
mocks:
  - host: api.invalid:8443
    routes:
      - path: /notes/*
        method: POST
        query: { page: "2" }
        headers: { accept: text/plain }
        json: { id: null }
        times: 1
        reply: { status: 201, headers: { etag: a }, text: 好 }
tests:
  - name: 记住
    files: { ~/notes.json: "[]" }
    mocks: [{ host: api.invalid, routes: [{ path: /, reply: { json: null } }] }]
    steps:
      - { tool: notes_add, arguments: { text: a }, approval: deny, capture: { id: { pointer: /id } }, timeoutMs: 100 }
      - { command: "/notes ${id}", expect: { matches: [^a], absent: [b] }, capture: { word: { matches: (a) } } }
      - { request: { path: /notes, method: PUT, headers: { a: b }, json: [] }, expect: { status: 403 } }
      - { file: $DSH_HOME/notes.json, expect: { exists: false } }
      - restart: true
      - say: Add one.
        model: [{ call: notes_add, arguments: { text: b }, expect: { error: true } }, { text: Done. }]
        sent: { contains: [a], matches: [b], absent: [c] }
      - open: settings
      - click: { role: button, name: Add }
      - fill: { Note: b }
      - see: { selector: li, text: b, count: 1 }
browser:
  expect: [{ selector: .note, text: Hello, timeoutMs: 500 }]
  smoke: { kind: turn-status-text, path: /, expectedText: Ready, timeoutMs: 5000 }
network: { allow: [a.invalid, "c.invalid:8080", "*.b.invalid"] }
recovery: { onBootFailure: none }
observers: { filesystem: required, process: preferred, ports: off, network: off, canary: required }
skip: [install-policy]
timeouts: { installMs: 1800000, bootMs: 1000, exerciseMs: 600000, cleanupMs: 120000, lingerMs: 0, overallMs: 7200000 }
"#;

fn parsed(text: &str) -> Scenario {
    parse(text.as_bytes(), "s.yaml").unwrap_or_else(|error| panic!("{error}"))
}

fn with(rest: &str) -> String {
    format!("{HEAD}{rest}\n")
}

fn error(text: impl AsRef<[u8]>) -> String {
    parse(text.as_ref(), "s.yaml").unwrap_err().to_string()
}

/// For each ending of a valid file, the cause and the fix without the source line between them.
fn causes(endings: &[&str]) -> String {
    endings.iter().map(|ending| brief(&with(ending))).collect()
}

fn brief(text: &str) -> String {
    let message = error(text);
    format!("{}\n  {}\n", message.lines().next().unwrap(), message.lines().last().unwrap())
}
