schemaVersion: 1
name: route-outside-effect
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
