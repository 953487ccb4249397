// shake's part of DSH's web page: its lines in the chat, and the figure under the composer.
window.__ModuleLoader__.load({
  id: 'shake-bridge',
  factory(require) {
    const { createElement: h, useEffect, useState } = require('react')

    const QUIET = {
      fontSize: 'var(--dsh-content-font-size-secondary, 13px)',
      lineHeight: '24px',
      color: 'var(--dsw-alias-label-tertiary)',
    }

    // DSH's own row cuts a line off at the window's edge, and a receipt may end in a warning.
    function Line({ node: { args, outcome } }) {
      const color = outcome?.kind === 'error' ? 'var(--dsw-alias-state-error-primary)' : 'var(--dsw-alias-label-secondary)'
      return h('div', { 'data-shake': 'line', style: { ...QUIET, display: 'flex', gap: 12 } },
        h('span', { style: { flex: 'none' } }, typeof args === 'string' ? `/shake ${args.trim()}` : 'shake'),
        h('span', { style: { color, minWidth: 0, overflowWrap: 'anywhere' } }, outcome ? outcome.text : '…'))
    }

    // Shown between turns. During one it would be out of date.
    function Figure({ sessionId, useSession }) {
      const running = useSession(session => session.running)
      const [text, setText] = useState('')
      useEffect(() => {
        setText('')
        if (running) return undefined
        const leaving = new AbortController()
        fetch(`api/shake.figure?session=${encodeURIComponent(sessionId)}`, { signal: leaving.signal })
          .then(response => response.json())
          .then(figure => setText(figure.text), () => {})
        return () => leaving.abort()
      }, [sessionId, running])
      return text ? h('span', { 'data-shake': 'figure', style: { ...QUIET, whiteSpace: 'nowrap' } }, `shake: ${text}`) : null
    }

    return {
      inject: ['slots'],
      apply({ slots }) {
        const line = { name: 'conversation.chat.commandview', key: 'shake' }
        const figure = { name: 'conversation.composer.dock', id: 'shake', order: 50 }
        slots.inject(line.name, () => slots.register(line, Line))
        slots.inject(figure.name, () => slots.register(figure, Figure))
      },
    }
  },
})
