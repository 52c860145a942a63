- insert:
    - id: case-client-missing-module
      name: case-client-missing-module
