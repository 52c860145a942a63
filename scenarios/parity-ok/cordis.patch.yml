- insert:
    - id: case-parity-ok
      name: case-parity-ok
