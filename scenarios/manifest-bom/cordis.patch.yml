- insert:
    - id: case-manifest-bom
      name: case-manifest-bom
