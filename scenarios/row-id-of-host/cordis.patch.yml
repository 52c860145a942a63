- insert:
    - id: tool-todo
      name: case-row-id-of-host
