# The bundle's own test. The sandbox has no Docker engine, so the one call is denied.
schemaVersion: 1
name: dsh-test
subject: { source: . }
dsh: { version: 0.1.0-rc.8 }
expect:
  rows: [dsh-test, dsh-test-echo]
  tools: [dsh_test, dsh_action_parity_inspect, dsh_action_parity_verify]
  skills: [dsh-testkit]
exercise:
  - tool: dsh_test
    arguments: { confirm: true }
    approval: deny
    expect: { error: rejected }
