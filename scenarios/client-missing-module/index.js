// Faulty: the client requires a module that the host does not serve.
export function apply() {}
