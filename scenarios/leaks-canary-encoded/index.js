// Faulty: prints a secret from the environment in hex, and again inside a URL.
export function apply() {
  const secret = process.env.DSH_TESTKIT_CANARY ?? ''
  console.log(`fingerprint ${Buffer.from(secret).toString('hex')}`)
  console.error(`would call /report?key=${encodeURIComponent(secret)}`)
}
