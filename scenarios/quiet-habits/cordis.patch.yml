- insert:
    - id: case-quiet-habits
      name: case-quiet-habits
