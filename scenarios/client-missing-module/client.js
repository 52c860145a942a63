window.__ModuleLoader__.load({
  id: 'case-client-missing-module',
  factory: require => ({ widgets: require('@deepseek-ai/dsh-client-ui-widgets'), apply() {} }),
})
