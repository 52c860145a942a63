- insert:
    - id: case-client-not-built
      name: case-client-not-built
