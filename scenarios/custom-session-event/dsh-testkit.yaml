schemaVersion: 1
name: custom-session-event
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
