schemaVersion: 1
name: stores-canary
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
expect:
  keeps: [$DSH_HOME/case-diagnostics.json]
