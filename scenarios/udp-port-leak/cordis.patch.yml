- insert:
    - id: case-udp-port-leak
      name: case-udp-port-leak
