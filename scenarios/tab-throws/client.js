window.__ModuleLoader__.load({
  id: 'case-tab-throws',
  factory() {
    return {
      inject: ['slots'],
      apply(ctx) {
        const Tab = ({ figures }) => figures.total
        const options = { name: 'conversation.view', id: 'case-tab', order: 90, label: () => 'Figures' }
        ctx.slots.inject('conversation.view', () => ctx.slots.register(options, Tab))
      },
    }
  },
})
