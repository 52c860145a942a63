- insert:
    - id: case-removes-user-file
      name: case-removes-user-file
