// A DSH plugin that plays the user: it has the model make the configured calls, and prints where the web UI is.
import { takeTurn } from '../../../../docker/probe/calls.mjs'
import { rootOf, webAddress } from '../../../../npm/lib/adapter/index.mjs'

export function apply(ctx, { sessions }) {
  const root = rootOf(ctx)
  const play = async () => {
    await root.get('loader').await()
    let count = 0
    for (const [session, calls] of Object.entries(sessions)) {
      for (const [tool, args] of calls) {
        const callId = `call_${++count}`
        const prompt = `Please call ${callId} with ${Buffer.from(JSON.stringify(args)).toString('base64url')} of ${tool}`
        const turn = await takeTurn(root, { session, model: null, preset: null, timeoutMs: 120_000, prompt, callId, approve: true })
        if (turn.turnError || !turn.result) throw new Error(JSON.stringify(turn))
      }
    }
    return webAddress(root)
  }
  play().then(url => console.log(`played ${url}`), error => (console.error(error), process.exit(1)))
}
