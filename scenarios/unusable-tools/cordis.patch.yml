- insert:
    - id: case-unusable-tools
      name: case-unusable-tools
