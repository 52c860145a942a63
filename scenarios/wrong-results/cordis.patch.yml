- insert:
    - id: case-wrong-results
      name: case-wrong-results
