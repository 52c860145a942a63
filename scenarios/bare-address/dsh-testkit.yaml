schemaVersion: 1
name: bare-address
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
observers:
  network: required
