window.__ModuleLoader__.load({
  id: 'case-client-effect-throws',
  factory() {
    return {
      inject: [],
      apply(ctx) {
        ctx.effect(() => {
          const timer = setTimeout(() => {
            throw new Error('badge store is not ready')
          }, 100)
          return () => clearTimeout(timer)
        })
      },
    }
  },
})
