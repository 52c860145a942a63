schemaVersion: 1
name: udp-port-leak
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
observers:
  process: 'off'
