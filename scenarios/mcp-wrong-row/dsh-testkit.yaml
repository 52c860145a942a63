# Broken: the cassette is bound to a row that the plugin does not have.
schemaVersion: 1
name: mcp-wrong-row
subject:
  source: ../mcp-replayed
dsh:
  version: 0.1.0-rc.8
mcp:
  - { row: case-diary, cassette: ../mcp-replayed/notes.cassette.jsonl }
