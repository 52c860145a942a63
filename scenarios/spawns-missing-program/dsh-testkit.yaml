schemaVersion: 1
name: spawns-missing-program
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
