schemaVersion: 1
name: retired-message-source
subject:
  source: .
dsh:
  version: 0.2.1-rc.2
  from: pypi
