// Faulty: package.json starts with a byte order mark.
export function apply() {}
