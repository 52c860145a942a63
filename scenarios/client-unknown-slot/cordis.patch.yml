- insert:
    - id: case-client-unknown-slot
      name: case-client-unknown-slot
