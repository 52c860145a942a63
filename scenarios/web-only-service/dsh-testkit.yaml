schemaVersion: 1
name: web-only-service
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
