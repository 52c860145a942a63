- insert:
    - id: case-host-package-stays
      name: case-host-package-stays
