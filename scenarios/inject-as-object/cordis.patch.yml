- insert:
    - id: case-inject-as-object
      name: case-inject-as-object
