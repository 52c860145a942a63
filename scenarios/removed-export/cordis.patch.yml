- insert:
    - id: case-removed-export
      name: case-removed-export
