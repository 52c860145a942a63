schemaVersion: 1
name: row-names-no-package
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
