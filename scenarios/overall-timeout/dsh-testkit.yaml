schemaVersion: 1
name: overall-timeout
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
timeouts:
  bootMs: 120000
  overallMs: 10000
