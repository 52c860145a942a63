- insert:
    - id: case-update-forgets-data
      name: case-update-forgets-data
