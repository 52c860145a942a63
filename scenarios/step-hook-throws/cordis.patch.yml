- insert:
    - id: case-step-hook-throws
      name: case-step-hook-throws
