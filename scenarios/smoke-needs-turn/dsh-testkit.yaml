schemaVersion: 1
name: smoke-needs-turn
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
browser:
  smoke: { kind: turn-status-text, path: /, expectedText: Pondering, timeoutMs: 500 }
