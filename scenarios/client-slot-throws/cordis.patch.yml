- insert:
    - id: case-client-slot-throws
      name: case-client-slot-throws
