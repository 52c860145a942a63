// Faulty: the package was renamed, and its client still registers under the old name.
export function apply() {}
