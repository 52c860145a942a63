schemaVersion: 1
name: braces-in-description
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
