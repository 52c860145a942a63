- insert:
    - id: case-smoke-needs-turn
      name: case-smoke-needs-turn
