- insert:
    - id: case-computed-inject
      name: case-computed-inject
