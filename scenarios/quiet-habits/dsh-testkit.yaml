schemaVersion: 1
name: quiet-habits
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
expect:
  tools: [case_late]
  keeps: [$DSH_HOME/case-quiet-habits/**]
exercise:
  - tool: case_late
    expect: { equals: all is well }
network:
  allow: [updates.invalid]
observers:
  network: required
  canary: required
