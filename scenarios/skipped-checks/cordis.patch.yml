- insert:
    - id: case-skipped-checks
      name: case-skipped-checks
