- insert:
    - id: case-untidy
      name: case-untidy
