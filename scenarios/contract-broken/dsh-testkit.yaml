# Broken: the contract has an optional argument that the tool now requires.
schemaVersion: 1
name: contract-broken
subject:
  source: ../echo-tool
dsh:
  version: 0.1.0-rc.8
expect:
  contract: contract.json
