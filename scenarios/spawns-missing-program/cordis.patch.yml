- insert:
    - id: case-spawns-missing-program
      name: case-spawns-missing-program
