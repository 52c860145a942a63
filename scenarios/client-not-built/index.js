// Faulty: exports a browser client that was never built.
export function apply() {}
