- insert:
    - id: case-custom-session-event
      name: case-custom-session-event
