- insert:
    - id: case-settings-move-files
      name: case-settings-move-files
