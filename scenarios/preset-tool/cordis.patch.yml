- id: agent-presets
  config:
    default: standard
    roots:
      - path: !!js process.env.DSH_HOME + '/profiles/web/node_modules/case-preset-tool/presets'
