- insert:
    - id: case-update-renames-argument
      name: case-update-renames-argument
