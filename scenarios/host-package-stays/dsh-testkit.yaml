schemaVersion: 1
name: host-package-stays
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
