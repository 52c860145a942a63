- insert:
    - id: case-client-wrong-id
      name: case-client-wrong-id
