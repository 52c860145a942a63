- insert:
    - id: case-url-as-path
      name: case-url-as-path
