schemaVersion: 1
name: guarded-calls
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
calls:
  exclude: [case_restart]
timeouts:
  exerciseMs: 3000
