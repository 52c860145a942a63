// Faulty: connects to an address that has no name, from a range reserved for documentation.
import { connect } from 'node:net'

export function apply() {
  connect(443, '192.0.2.1').on('error', () => {})
}
