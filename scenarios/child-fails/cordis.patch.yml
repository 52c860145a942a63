- insert:
    - id: case-child-fails
      name: case-child-fails
