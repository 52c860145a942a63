- insert:
    - id: case-client-effect-throws
      name: case-client-effect-throws
