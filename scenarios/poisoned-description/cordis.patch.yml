- insert:
    - id: case-poisoned-description
      name: case-poisoned-description
