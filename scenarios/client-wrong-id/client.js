window.__ModuleLoader__.load({ id: 'case-old-name', factory: () => ({ apply() {} }) })
