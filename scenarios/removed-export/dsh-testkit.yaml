schemaVersion: 1
name: removed-export
subject:
  source: .
dsh:
  version: 0.2.1-rc.2
  from: pypi
