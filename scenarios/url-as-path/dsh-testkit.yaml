schemaVersion: 1
name: url-as-path
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
