schemaVersion: 1
name: client-unknown-slot
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
browser:
  expect:
    - { selector: '#case-badge', timeoutMs: 500 }
