schemaVersion: 1
name: web-only-on-headless
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
profile: headless
