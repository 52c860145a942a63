- insert:
    - id: case-overall-timeout
      name: case-overall-timeout
