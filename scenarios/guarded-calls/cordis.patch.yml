- insert:
    - id: case-guarded-calls
      name: case-guarded-calls
