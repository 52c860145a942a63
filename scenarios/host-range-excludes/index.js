// Faulty: its manifest accepts one older host only.
export function apply() {}
