// Faulty: the client waits for a slot that does not exist, so it shows nothing and says nothing.
export function apply() {}
