- insert:
    - id: case-swallowed-tool-error
      name: case-swallowed-tool-error
