- insert:
    - id: case-rpc-without-web-server
      name: case-rpc-without-web-server
