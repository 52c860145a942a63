window.__ModuleLoader__.load({
  id: 'case-parity-ok',
  factory(require) {
    const { createElement, useState } = require('react')

    function RenameForm() {
      const [title, setTitle] = useState('')
      const [outcome, setOutcome] = useState()
      async function onSubmit(event) {
        event.preventDefault()
        const request = { title, expectedVersion: Number(event.target.elements.expectedVersion.value) }
        const body = JSON.stringify({ request, isConfirmed: window.confirm(`Rename the board to ${title}?`) })
        setOutcome(await (await fetch('/case-board/rename', { method: 'POST', body })).text())
      }
      return createElement(
        'form',
        { onSubmit },
        createElement('input', { name: 'title', value: title, onChange: event => setTitle(event.target.value) }),
        createElement('input', { name: 'expectedVersion', type: 'number' }),
        createElement('button', { 'data-action-id': 'board.rename', 'data-action-outcome': outcome }, 'Rename'),
      )
    }

    return {
      inject: ['slots'],
      apply(ctx) {
        ctx.slots.inject('sidebar.footer.action', () => ctx.slots.register({ name: 'sidebar.footer.action', id: 'case-board' }, RenameForm))
      },
    }
  },
})
