- insert:
    - id: dsh-test
      name: dsh-test
    - id: dsh-test-echo
      name: dsh-test/echo
    - id: dsh-test-bridge
      name: dsh-test/bridge
      disabled: true
