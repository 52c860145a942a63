- insert:
    - id: case-stores-canary
      name: case-stores-canary
