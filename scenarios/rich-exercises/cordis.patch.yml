- insert:
    - id: case-rich-exercises
      name: case-rich-exercises
