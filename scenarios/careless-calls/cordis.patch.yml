- insert:
    - id: case-careless-calls
      name: case-careless-calls
