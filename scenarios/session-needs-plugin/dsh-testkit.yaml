schemaVersion: 1
name: session-needs-plugin
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
