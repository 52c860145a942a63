- insert:
    - id: case-row-in-home-patch
      name: case-row-in-home-patch
