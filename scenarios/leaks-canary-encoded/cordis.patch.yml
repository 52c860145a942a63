- insert:
    - id: case-leaks-canary-encoded
      name: case-leaks-canary-encoded
