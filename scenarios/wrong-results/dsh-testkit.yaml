schemaVersion: 1
name: wrong-results
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
exercise:
  - tool: case_count
    expect: { json: { count: 3 } }
  - tool: case_count
    expect: { equals: three, contains: [three] }
  - tool: case_count
    expect: { error: true }
  - command: /case-count
