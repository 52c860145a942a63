window.__ModuleLoader__.load({
  id: 'case-client-ok',
  factory(require) {
    const { createElement } = require('react')
    return {
      inject: ['slots'],
      apply(ctx) {
        const Badge = () => createElement('span', { id: 'case-badge', role: 'status' }, 'Badge is here')
        ctx.slots.inject('sidebar.footer.action', () => ctx.slots.register({ name: 'sidebar.footer.action', id: 'case-badge' }, Badge))
      },
    }
  },
})
