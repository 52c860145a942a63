window.__ModuleLoader__.load({
  id: 'case-client-unknown-slot',
  factory(require) {
    const { createElement } = require('react')
    return {
      inject: ['slots'],
      apply(ctx) {
        const Badge = () => createElement('span', { id: 'case-badge' }, 'Badge is here')
        ctx.slots.inject('sidebar.footer.actions', () => ctx.slots.register({ name: 'sidebar.footer.actions', id: 'case-badge' }, Badge))
      },
    }
  },
})
