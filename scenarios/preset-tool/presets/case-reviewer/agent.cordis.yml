- id: case-review
  name: ../../index.js
