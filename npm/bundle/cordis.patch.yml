- insert:
    - id: dsh-test
      name: dsh-test
    - id: dsh-test-bridge
      name: dsh-test/bridge
      disabled: true
