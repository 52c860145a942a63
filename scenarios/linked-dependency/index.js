// Faulty: depends on a folder of the author's machine.
export function apply() {}
