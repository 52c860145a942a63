- insert:
    - id: case-approval-unanswered
      name: case-approval-unanswered
