- insert:
    - id: case-web-only-on-headless
      name: case-web-only-on-headless
