schemaVersion: 1
name: manifest-bom
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
