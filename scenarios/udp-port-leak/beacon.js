import { createSocket } from 'node:dgram'

createSocket('udp4').bind(47614, '127.0.0.1')
setTimeout(() => process.exit(), 120_000)
