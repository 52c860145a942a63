schemaVersion: 1
name: odd-results
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
exercise:
  - { tool: case_odd, arguments: { kind: deep }, expect: { json: { ok: true } } }
  - { tool: case_odd, arguments: { kind: half }, expect: { json: { ok: true } } }
  - { tool: case_odd, arguments: { kind: huge }, expect: { json: { ok: true } } }
