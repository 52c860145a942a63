schemaVersion: 1
name: rpc-without-web-server
subject:
  source: .
dsh:
  version: 0.2.1-rc.2
  from: pypi
