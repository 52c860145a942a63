// Faulty: the client loads, and then an effect of it throws from a timer.
export function apply() {}
