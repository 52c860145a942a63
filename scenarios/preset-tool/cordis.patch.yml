- id: agent-presets
  config:
    default: standard
- insert:
    - id: case-preset-tool
      name: case-preset-tool
