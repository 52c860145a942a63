- insert:
    - id: case-tab-throws
      name: case-tab-throws
