- insert:
    - id: case-linked-dependency
      name: case-linked-dependency
