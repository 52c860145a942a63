- insert:
    - id: case-route-mismatch
      name: case-route-mismatch
