- insert:
    - id: case-braces-in-description
      name: case-braces-in-description
