schemaVersion: 1
name: rich-exercises
subject:
  source: .
dsh:
  version: 0.1.0-rc.8
config:
  case-rich-exercises: { title: Groceries }
env:
  CASE_OWNER: someone
expect:
  skills: [case-note-taking]
exercise:
  - tool: case_read_note
    arguments: { id: first }
    expect:
      equals: 'note: Groceries'
      contains: [Groceries]
      json: { owner: someone, tags: [a, b] }
  - tool: case_read_note
    arguments: { id: second }
    expect: { error: no such note }
  - tool: case_delete_note
    approval: allow
    expect: { contains: [deleted] }
  - tool: case_delete_note
    approval: deny
    expect: { error: true }
  - command: /case-notes list
    expect: { equals: 'notes: list' }
