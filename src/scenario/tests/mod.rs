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
