- insert:
    - id: case-state-in-package
      name: case-state-in-package
