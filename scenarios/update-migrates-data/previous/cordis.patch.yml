- insert:
    - id: case-update-migrates-data
      name: case-update-migrates-data
