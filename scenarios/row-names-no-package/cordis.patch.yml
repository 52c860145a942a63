- insert:
    - id: case-row-names-no-package
      name: case-former-name
