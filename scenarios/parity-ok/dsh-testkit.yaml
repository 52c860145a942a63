schemaVersion: 1
name: parity-ok
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
expect:
  keeps: [$DSH_HOME/case-board.json]
parity:
  manifest: action-parity.manifest.json
