- insert:
    - id: case-restless-server
      name: case-restless-server
