- insert:
    - id: case-session-needs-plugin
      name: case-session-needs-plugin
