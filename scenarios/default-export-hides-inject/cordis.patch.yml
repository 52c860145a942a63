- insert:
    - id: case-default-export-hides-inject
      name: case-default-export-hides-inject
