- insert:
    - id: case-route-outside-effect
      name: case-route-outside-effect
