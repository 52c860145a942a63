- insert:
    - id: case-retired-message-source
      name: case-retired-message-source
