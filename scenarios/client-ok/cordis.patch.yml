- insert:
    - id: case-client-ok
      name: case-client-ok
