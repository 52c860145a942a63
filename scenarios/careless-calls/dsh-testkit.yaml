schemaVersion: 1
name: careless-calls
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
timeouts:
  exerciseMs: 3000
