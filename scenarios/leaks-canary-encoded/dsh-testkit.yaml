schemaVersion: 1
name: leaks-canary-encoded
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
