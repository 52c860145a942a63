schemaVersion: 1
name: update-forgets-data
subject:
  source: .
  updateFrom: ./previous
dsh:
  version: 0.1.0-rc.8
expect:
  keeps: [$DSH_HOME/case-note.*]
exercise:
  - tool: case_save
    when: before-update
    arguments: { text: milk }
  - tool: case_read
    when: after-update
    expect: { equals: milk }
