- insert:
    - id: dsh-test
      name: dsh-test
