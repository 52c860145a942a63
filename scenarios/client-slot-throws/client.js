window.__ModuleLoader__.load({
  id: 'case-client-slot-throws',
  factory(require) {
    const { createElement } = require('react')
    return {
      inject: ['slots'],
      apply(ctx) {
        const Badge = ({ account }) => createElement('span', null, account.badgeCount)
        ctx.slots.inject('sidebar.footer.action', () => ctx.slots.register({ name: 'sidebar.footer.action', id: 'case-badge' }, Badge))
      },
    }
  },
})
