- insert:
    - id: case-odd-results
      name: case-odd-results
