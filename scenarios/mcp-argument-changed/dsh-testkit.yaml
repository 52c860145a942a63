# Broken: the call is not the one that was recorded.
schemaVersion: 1
name: mcp-argument-changed
subject:
  source: ../mcp-replayed
dsh:
  version: 0.1.0-rc.8
mcp:
  - { row: case-notes, cassette: ../mcp-replayed/notes.cassette.jsonl }
exercise:
  - tool: mcp__notes__add
    arguments: { text: eggs }
