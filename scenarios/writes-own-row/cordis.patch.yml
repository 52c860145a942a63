- insert:
    - id: case-writes-own-row
      name: case-writes-own-row
