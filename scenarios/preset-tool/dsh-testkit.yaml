schemaVersion: 1
name: preset-tool
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
expect:
  tools: [case_review]
exercise:
  - tool: case_review
    expect: { equals: looks fine }
