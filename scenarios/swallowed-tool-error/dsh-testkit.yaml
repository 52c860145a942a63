schemaVersion: 1
name: swallowed-tool-error
subject:
  source: .
  updateFrom: ./previous
dsh:
  version: 0.1.0-rc.8
expect:
  tools: [case_lookup]
