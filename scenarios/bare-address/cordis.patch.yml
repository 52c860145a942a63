- insert:
    - id: case-bare-address
      name: case-bare-address
