- insert:
    - id: case-lazy-import-not-packed
      name: case-lazy-import-not-packed
