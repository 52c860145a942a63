- insert:
    - id: case-web-only-service
      name: case-web-only-service
