schemaVersion: 1
name: mcp-replayed
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
mcp:
  - { row: case-notes, cassette: notes.cassette.jsonl }
expect:
  contract: contract.json
exercise:
  - tool: mcp__notes__add
    arguments: { text: milk }
    expect: { equals: 'note 1: milk' }
  - tool: mcp__notes__read
    expect: { contains: [milk] }
