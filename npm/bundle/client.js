// The bundle's half in DSH's web UI: the Echo tab and the bridge's panel. They only draw what the binary answers.
// The host serves one script for each package and resolves no import in it, so texts, styles and views share this file.

/** @typedef {(key: string, values?: Record<string, unknown>) => string} Translate */
/** @typedef {{ value?: any, error?: string, isOff?: boolean }} Answer */

Reflect.get(globalThis, '__ModuleLoader__').load({
  id: 'dsh-test',
  /** @param {(name: string) => any} hostModule */
  factory(hostModule) {
    const { createElement: h, useEffect, useState } = hostModule('react')
    const NAMESPACE = 'dsh-test'
    const REFRESH_MS = 3000

    /** @type {Record<string, [english: string, chinese: string]>} */
    const TEXTS = {
      loading: ['Loading…', '加载中…'],
      failed: ['This cannot be shown', '无法显示'],
      retry: ['Try again', '重试'],
      shown: ['{shown} of {all} are shown.', '共 {all} 项，显示 {shown} 项。'],
      echo: ['Echo', '录制回放'],
      'echo.off': ['The row dsh-test-echo is turned off', 'dsh-test-echo 配置行已停用'],
      'echo.unbound': ['No cassette is bound', '尚未绑定录制文件'],
      'echo.bind': ['Route an MCP server through a cassette with “dsh-test mcp profile patch”, and name it in your profile’s cordis.patch.yml:', '先用“dsh-test mcp profile patch”让 MCP 服务器经过录制文件，再把它写入配置档的 cordis.patch.yml：'],
      'echo.unnoted': ['A call of this session could not be noted', '本会话有调用未能记下'],
      'echo.unreadable': ['This cassette cannot be read', '无法读取此录制文件'],
      'mode.replay': ['Replaying', '回放中'],
      'mode.record': ['Recording', '录制中'],
      'mode.passthrough': ['Replaying, with passthrough', '回放中（未命中时透传）'],
      'mode.http': ['Over HTTP, mode unknown', '经 HTTP，模式未知'],
      'mode.live': ['Not in use: the real server answers', '未使用：由真实服务器应答'],
      'mode.absent': ['Not in use: no such server', '未使用：没有该服务器'],
      redacted: ['Redacted', '已脱敏'],
      ownRules: ['Redacted, with own rules', '已脱敏（含自定义规则）'],
      raw: ['File not redacted', '文件未脱敏'],
      file: ['File', '文件'],
      server: ['Server', '服务器'],
      protocol: ['Protocol', '协议'],
      format: ['{protocol} over {transport}, format {format}', '{protocol}，经 {transport}，格式 {format}'],
      recordedAt: ['Recorded', '录制时间'],
      calls: ['This session', '本会话'],
      noCalls: ['This session has made no call of {serverName}.', '本会话尚未调用 {serverName}。'],
      recordings: ['In the cassette ({count})', '录制内容（{count}）'],
      usedBy: ['call {numbers}', '调用 {numbers}'],
      line: ['line {line}', '第 {line} 行'],
      callId: ['Call id', '调用 ID'],
      'state.hit': ['Hit', '命中'],
      'state.miss': ['Miss', '未命中'],
      'state.borrowed': ['Borrowed', '借用'],
      'state.passthrough': ['Passthrough', '透传'],
      'state.recorded': ['Recorded', '已录制'],
      'state.error': ['Error', '出错'],
      'state.untied': ['Not seen', '未到达'],
      untied: ['The cassette did not see this call. A hook denied it, or the server is not routed through the cassette.', '录制文件没有收到此调用：它被钩子拒绝，或服务器未经过录制文件。'],
      hasError: ['error result', '错误结果'],
      nearest: ['How it differs from the nearest recording, at line {line}', '与最接近的录制（第 {line} 行）的差异'],
      path: ['Path', '路径'],
      recorded: ['Recorded', '录制值'],
      live: ['This call', '本次调用'],
      absent: ['absent', '无'],
      arguments: ['Arguments', '参数'],
      result: ['Result', '结果'],
      contract: ['Contract', '契约'],
      noSnapshot: ['There is no snapshot yet. Save one to see when a new recording changes the tools.', '还没有快照。保存后即可看到新录制对工具的改动。'],
      noDrift: ['The recorded tools are those of {file}.', '录制的工具与 {file} 一致。'],
      drift: ['From {file} to the recorded tools:', '从 {file} 到录制的工具：'],
      partial: ['This snapshot has no output schemas or task support. Replace it to compare those too.', '此快照不含输出结构和任务支持，替换后才能一并比较。'],
      save: ['Save snapshot', '保存快照'],
      replace: ['Replace snapshot', '替换快照'],
      confirm: ['Replace {file}?', '确定替换 {file}？'],
      'tier.breaking': ['Breaking', '破坏性'],
      'tier.dangerous': ['Dangerous', '有风险'],
      'tier.minor': ['Minor', '轻微'],
      'tier.info': ['Info', '提示'],
      bridge: ['MCP bridge', 'MCP 桥接'],
      'bridge.about': ['Serves this host’s tools to other agents over MCP.', '通过 MCP 向其他智能体提供本机的工具。'],
      'bridge.off': ['The bridge is off', '桥接未开启'],
      'bridge.enable': ['To turn it on, add this to your profile’s cordis.patch.yml:', '要开启它，请把以下内容加入配置档的 cordis.patch.yml：'],
      'bridge.failed': ['The bridge serves nothing', '桥接未提供任何工具'],
      status: ['Status', '状态'],
      on: ['On', '已开启'],
      address: ['Address', '地址'],
      protocols: ['Protocols', '协议'],
      login: ['Login', '认证'],
      token: ['A bearer token', '需要 Bearer 令牌'],
      noToken: ['None: any program on this machine can call', '无：本机任何程序都可调用'],
      tools: ['Tools', '工具'],
      'access.allowed': ['Allowed', '已允许'],
      'access.denied': ['Denied by your denylist', '被你的拒绝列表禁止'],
      'access.neverServed': ['Always denied', '始终禁止'],
      'access.unlisted': ['Not on the allowlist', '不在允许列表中'],
      none: ['None.', '无。'],
      missing: ['On the allowlist, and not in this host: {names}', '在允许列表中但本机没有：{names}'],
      selfTest: ['Self-test', '自检'],
      runTest: ['Run self-test', '运行自检'],
      testing: ['Testing…', '自检中…'],
      testAbout: ['Connects as a client would. It runs no tool.', '像客户端一样连接，不会运行任何工具。'],
      'step.handshake': ['A client with a handshake lists the tools', '握手式客户端可列出工具'],
      'step.stateless': ['A stateless client lists the tools', '无状态客户端可列出工具'],
      'step.denied': ['A denied tool is refused', '被禁止的工具遭到拒绝'],
      'step.stranger': ['A page of another site is refused', '其他网站的页面遭到拒绝'],
      listed: ['{protocol}, tools: {toolCount}', '{protocol}，{toolCount} 个工具'],
      passed: ['Passed', '通过'],
      notPassed: ['Failed', '未通过'],
    }

    /** @type {Record<string, string>} */
    const TONES = { hit: 'good', allowed: 'good', replay: 'good', miss: 'bad', error: 'bad', breaking: 'bad', denied: 'bad', neverServed: 'bad', borrowed: 'warn', passthrough: 'warn', dangerous: 'warn', record: 'warn', live: 'warn', absent: 'warn' }

    const STYLE = `.dsh-test {
      --line: var(--dsw-alias-border-l2); --quiet: var(--dsw-alias-label-tertiary);
      box-sizing: border-box; width: 100%; display: grid; grid-template-columns: minmax(0, 1fr); align-content: start; gap: 16px;
      color: var(--dsw-alias-label-primary); font: 13px/20px var(--dsw-font-family); overflow-wrap: anywhere;
      &.tab { max-width: 880px; margin: 0 auto; padding: 20px 24px }
      h2, h3, h4, p, dl, dd, pre { margin: 0 }
      h2 { font-size: 16px; line-height: 24px; font-weight: 500 }
      h3, h4 { font-size: inherit; font-weight: 600 }
      section.stack { gap: 12px }
      h4, dt, th, .quiet { color: var(--quiet); font-weight: 400 }
      code, pre { font: 12px/18px var(--ds-font-family-code); white-space: pre-wrap }
      pre { padding: 8px 12px; max-height: 200px; overflow: auto; border-radius: 8px; background: var(--dsw-alias-markdown-code-block) }
      dl { display: grid; grid-template-columns: max-content minmax(0, 1fr); gap: 2px 16px }
      table { width: 100%; border-collapse: collapse; table-layout: fixed }
      th, td { padding: 4px 12px 4px 0; text-align: start; vertical-align: top; border-bottom: 1px solid var(--line) }
      .stack { display: grid; grid-template-columns: minmax(0, 1fr); gap: 8px; align-content: start }
      .pair { display: grid; grid-template-columns: repeat(auto-fit, minmax(240px, 1fr)); gap: 12px }
      .row, summary { display: flex; flex-wrap: wrap; align-items: center; gap: 4px 8px }
      .end { margin-inline-start: auto }
      .card { padding: 16px; border: 1px solid var(--line); border-radius: 12px }
      .list { border: 1px solid var(--line); border-radius: 12px; > * + * { border-top: 1px solid var(--line) } > .row, > * > summary { padding: 8px 12px } > details > div { padding: 0 12px 12px 28px } }
      summary { cursor: pointer; &::before { content: ''; width: 5px; height: 5px; margin-inline-end: 2px; border: solid var(--quiet); border-width: 0 1.5px 1.5px 0; rotate: -45deg } }
      details[open] > summary::before { rotate: 45deg }
      .badge { --tone: var(--dsw-alias-label-secondary); padding: 0 8px; border-radius: 10px; font-size: 12px; white-space: nowrap;
        color: color-mix(in srgb, var(--tone) 72%, var(--dsw-alias-label-primary)); background: color-mix(in srgb, var(--tone) 13%, transparent) }
      .good { --tone: var(--dsw-alias-state-success-primary) } .warn { --tone: var(--dsw-alias-state-warn-primary) } .bad { --tone: var(--dsw-alias-state-error-primary) }
      [role=alert] h3 { color: var(--dsw-alias-state-error-primary) }
      button { justify-self: start; padding: 4px 14px; border: 1px solid var(--line); border-radius: 16px; background: none; color: inherit; font: inherit; cursor: pointer;
        &:hover { background: var(--dsw-alias-interactive-bg-hover) } &:disabled { color: var(--quiet); cursor: default } }
    }`

    /** @type {Translate} */
    let t

    /** @type {(request: object) => Promise<Answer>} */
    const ask = request =>
      fetch('/api/dsh-test', { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(request) })
        .then(response => (response.ok ? /** @type {Promise<Answer>} */ (response.json()) : { error: `HTTP ${response.status}` }))
        .catch(error => ({ error: String(error) }))

    /**
     * @param {object} request
     * @param {(answer: Answer) => boolean} [isLive] Whether to keep asking.
     * @returns {[Answer | undefined, () => void]} The answer, and a way to ask again.
     */
    function useAnswer(request, isLive) {
      const [key, [latest, setLatest], [round, setRound]] = [JSON.stringify(request), useState(), useState(0)]
      const again = () => setRound((/** @type {number} */ count) => count + 1)
      useEffect(() => {
        /** @type {ReturnType<typeof setTimeout> | undefined} */
        let timer
        let isWanted = true
        ask(request).then(answer => {
          if (!isWanted) return
          setLatest({ key, answer })
          if (isLive?.(answer)) timer = setTimeout(again, REFRESH_MS)
        })
        return () => {
          isWanted = false
          clearTimeout(timer)
        }
      }, [key, round])
      return [latest?.key === key ? latest.answer : undefined, again]
    }

    /** @type {(className: string, ...children: unknown[]) => unknown} */
    const box = (className, ...children) => h('div', { className }, ...children)
    /** @type {(text: unknown, more?: string) => unknown} */
    const quiet = (text, more = '') => h('span', { className: `quiet ${more}` }, text)
    /** @type {(text: unknown) => unknown} */
    const code = text => h('code', null, text)
    /** @type {(text: string, tone?: string) => unknown} */
    const badge = (text, tone = '') => h('span', { className: `badge ${tone}` }, text)
    /** @type {(group: string, name: string) => unknown} */
    const namedBadge = (group, name) => badge(t(`${group}.${name}`), TONES[name])
    /** @type {(text: string, onClick: () => unknown, disabled?: boolean) => unknown} */
    const button = (text, onClick, disabled) => h('button', { type: 'button', onClick, disabled }, text)
    /** @type {(pairs: Record<string, unknown>) => unknown} */
    const facts = pairs => h('dl', null, ...Object.entries(pairs).flatMap(([key, value]) => (value ? [h('dt', null, t(key)), h('dd', null, value)] : [])))
    /** @type {(title: string, cause: string, ...rest: unknown[]) => unknown} */
    const problem = (title, cause, ...rest) => h('div', { className: 'card stack', role: 'alert' }, h('h3', null, t(title)), h('pre', null, cause), ...rest)
    /** @type {(title: string, advice: string, patch: string) => unknown} */
    const notice = (title, advice, patch) => box('card stack', h('h3', null, t(title)), quiet(t(advice)), h('pre', null, patch))
    /** @type {(shown: number, all: number) => unknown} */
    const remainder = (shown, all) => all > shown && quiet(t('shown', { shown, all }))
    /** @type {(attributes: object, summary: unknown[], ...body: unknown[]) => unknown} */
    const fold = (attributes, summary, ...body) => h('details', attributes, h('summary', null, ...summary), box('stack', ...body))

    /** @param {any} miss */
    function differences({ message, nearestLine, differences: rows }) {
      if (rows.length === 0) return h('p', null, message)
      const cell = (/** @type {string | null} */ text) => h('td', null, text === null ? quiet(t('absent')) : code(text))
      const head = h('tr', null, ...['path', 'recorded', 'live'].map(key => h('th', null, t(key))))
      const body = rows.map((/** @type {any} */ row) => h('tr', null, cell(row.path), cell(row.recorded), cell(row.live)))
      return box('', h('h3', null, t('nearest', { line: nearestLine })), h('table', null, h('thead', null, head), h('tbody', null, ...body)))
    }

    /**
     * @param {string} key
     * @param {any} interaction
     * @param {unknown[]} label
     * @param {unknown} [footer]
     */
    function interactionRow(key, { state, miss, hasError, durationMs, line, arguments: args, result }, label, footer) {
      const notes = [hasError && !miss && t('hasError'), line && t('line', { line }), durationMs !== null && `${durationMs} ms`]
      const block = (/** @type {string} */ title, /** @type {string | null} */ text) => text && box('stack', h('h4', null, t(title)), h('pre', null, text))
      const summary = [namedBadge('state', state), ...label, quiet(notes.filter(Boolean).join(' · '), 'end')]
      const isRefused = state === 'miss' || state === 'error'
      return fold({ key, open: isRefused, 'data-state': state }, summary, miss && differences(miss), box('pair', block('arguments', args), !isRefused && block('result', result)), footer)
    }

    /** @param {any} call */
    function callRow({ number, callId, tool, interaction }) {
      const [label, footer] = [[quiet(`${number}.`), code(tool)], quiet(`${t('callId')}: ${callId}`)]
      if (interaction) return interactionRow(number, interaction, label, footer)
      return fold({ key: number }, [namedBadge('state', 'untied'), ...label], t('untied'), footer)
    }

    /** @param {any} recording */
    function recordingRow({ interaction, calls }) {
      const label = [code(`${interaction.method} ${interaction.name}`), calls.length > 0 && badge(t('usedBy', { numbers: calls.join(', ') }), 'good')]
      return interactionRow(interaction.line, interaction, label)
    }

    /** @param {{ id: string, contract: any, refresh: () => void }} props */
    function Contract({ id, contract: { file, exists, error, changes = [], changeCount, isPartial }, refresh }) {
      const [[isAsking, setAsking], [failure, setFailure]] = [useState(false), useState()]
      const save = async () => {
        setAsking(!isAsking && exists)
        if (exists && !isAsking) return
        setFailure((await ask({ op: 'saveSnapshot', id, replaces: exists })).error)
        refresh()
      }
      const change = (/** @type {any} */ it) => box('row', namedBadge('tier', it.kind), code(it.subject), it.message, quiet(it.rule, 'end'))
      const state = error ? problem('failed', error) : quiet(t(!exists ? 'noSnapshot' : changeCount > 0 ? 'drift' : 'noDrift', { file }))
      return box('stack',
        box('row', h('h3', null, t('contract')), box('end', button(t(isAsking ? 'confirm' : exists ? 'replace' : 'save', { file }), save))),
        state, changes.length > 0 && box('list', ...changes.map(change)), remainder(changes.length, changeCount),
        isPartial && quiet(t('partial')), failure && problem('failed', failure))
    }

    /**
     * @param {any} cassette
     * @param {() => void} refresh
     */
    function cassetteCard(cassette, refresh) {
      const { id, mode, error, calls, recordings } = cassette
      const redaction = cassette.isRedacted ? badge(t(cassette.hasOwnRules ? 'ownRules' : 'redacted')) : badge(t('raw'), 'warn')
      const head = box('row', h('h2', null, id), namedBadge('mode', mode), !error && redaction)
      if (error) return h('section', { key: id, className: 'stack' }, head, problem('echo.unreadable', error))
      const recordedAt = Date.parse(cassette.recordedAt) && new Date(cassette.recordedAt).toLocaleString(t('locale'))
      return h('section', { key: id, className: 'stack' }, head,
        facts({ file: code(cassette.file), server: cassette.server && code(cassette.server), protocol: t('format', cassette), recordedAt }),
        h('h3', null, t('calls')),
        calls.length > 0 ? box('list', calls.map(callRow)) : box('card quiet', t('noCalls', cassette)), remainder(calls.length, cassette.callCount),
        h(Contract, { id, contract: cassette.contract, refresh }),
        fold({}, [h('h3', null, t('recordings', { count: cassette.recordingCount }))], box('list', recordings.map(recordingRow)), remainder(recordings.length, cassette.recordingCount)))
    }

    /** @param {{ sessionId: string }} props */
    function EchoTab({ sessionId }) {
      const [answer, refresh] = useAnswer({ op: 'echo', session: sessionId }, ({ value }) => value?.cassettes.length > 0)
      const content = () => {
        if (!answer) return [quiet(t('loading'))]
        if (answer.error) return [problem('failed', answer.error, button(t('retry'), refresh))]
        const { cassettes = [], unnoted } = answer.value ?? {}
        const patch = `- id: dsh-test-echo\n  disabled: false\n  config:\n    root: /path/to/cassettes\n    bindings:\n      - { id: notes }`
        if (cassettes.length === 0) return [notice(answer.isOff ? 'echo.off' : 'echo.unbound', 'echo.bind', patch)]
        return [unnoted && problem('echo.unnoted', unnoted), cassettes.map((/** @type {any} */ it) => cassetteCard(it, refresh))]
      }
      return h('div', { className: 'dsh-test tab', 'data-panel': 'echo' }, h('style', null, STYLE), ...content())
    }

    function SelfTest() {
      const [[answer, setAnswer], [isRunning, setRunning]] = [useState(), useState(false)]
      const run = async () => {
        setRunning(true)
        setAnswer(await ask({ op: 'testBridge' }))
        setRunning(false)
      }
      const outcome = (/** @type {boolean} */ isPassed) => (isPassed ? badge(t('passed'), 'good') : badge(t('notPassed'), 'bad'))
      const step = (/** @type {any} */ it) => {
        const notes = [it.protocol && t('listed', it), `${it.durationMs} ms`].filter(Boolean).join(' · ')
        return box('row', outcome(!it.error), t(`step.${it.id}`), quiet(notes, 'end'), it.error && h('pre', null, it.error))
      }
      return box('stack',
        box('row', h('h3', null, t('selfTest')), quiet(t('testAbout')), box('end', button(t(isRunning ? 'testing' : 'runTest'), run, isRunning))),
        answer?.value && h('div', { className: 'list', role: 'status' }, ...answer.value.steps.map(step)),
        answer && !answer.value && problem('notPassed', answer.error ?? t('bridge.off')))
    }

    /** @param {any} status */
    function toolTree({ tools, missing }) {
      const branch = (/** @type {string} */ access) => {
        const own = tools.filter((/** @type {any} */ tool) => tool.access === access)
        const leaf = (/** @type {any} */ tool) => h('div', { title: tool.description }, code(tool.name), tool.servedAs && quiet(' → '), tool.servedAs && code(tool.servedAs))
        const isOpen = own.length > 0 && (access === 'allowed' || access === 'denied')
        return fold({ open: isOpen, 'data-access': access }, [namedBadge('access', access), quiet(own.length)], own.length > 0 ? box('', ...own.map(leaf)) : quiet(t('none')))
      }
      return box('stack', h('h3', null, t('tools')), box('list', ...['allowed', 'denied', 'neverServed', 'unlisted'].map(branch)),
        missing.length > 0 && quiet(t('missing', { names: missing.join(', ') })))
    }

    function BridgePanel() {
      const [answer, refresh] = useAnswer({ op: 'bridge' })
      const content = () => {
        if (!answer) return [quiet(t('loading'))]
        if (answer.isOff) return [notice('bridge.off', 'bridge.enable', '- id: dsh-test-bridge\n  disabled: false')]
        if (answer.error) return [problem('bridge.failed', answer.error, button(t('retry'), refresh))]
        const { address, server, protocols, needsToken } = answer.value
        const login = t(needsToken ? 'token' : 'noToken')
        return [facts({ status: badge(t('on'), 'good'), address: code(address), server, protocols: protocols.join(', '), login }), h(SelfTest), toolTree(answer.value)]
      }
      return h('div', { className: 'dsh-test', 'data-panel': 'bridge' }, h('style', null, STYLE), box('stack', h('h2', null, t('bridge')), quiet(t('bridge.about'))), ...content())
    }

    return {
      inject: ['slots', 'locale'],
      /** @param {any} ctx */
      apply(ctx) {
        /** @type {(index: 0 | 1, locale: string) => Record<string, string>} */
        const dictionary = (index, locale) => ({ locale, ...Object.fromEntries(Object.entries(TEXTS).map(([key, texts]) => [key, texts[index]])) })
        ctx.effect(() => ctx.locale.register(NAMESPACE, { en: dictionary(0, 'en'), zh: dictionary(1, 'zh-CN') }))
        t = ctx.locale.bind(NAMESPACE)
        /** @type {(name: string, id: string, component: unknown) => void} */
        const add = (name, id, component) =>
          ctx.slots.inject(name, () => ctx.slots.register({ name, id: `dsh-test-${id}`, order: 90, locale: NAMESPACE, label: () => t(id) }, component))
        add('conversation.view', 'echo', EchoTab)
        add('settings.section', 'bridge', BridgePanel)
      },
    }
  },
})
