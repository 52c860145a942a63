- insert:
    - id: case-host-range-excludes
      name: case-host-range-excludes
