schemaVersion: 1
name: untidy
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
