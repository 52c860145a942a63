schemaVersion: 1
name: client-ok
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
http:
  routes:
    - id: health
      path: /case-client-ok/health
      expect: { status: 200, json: { status: ok, version: $subject.packageVersion, badges.0.shown: true } }
browser:
  expect:
    - { selector: '#case-badge', text: Badge is here }
  smoke: { kind: turn-status-text, path: /, expectedText: Badge is here }
