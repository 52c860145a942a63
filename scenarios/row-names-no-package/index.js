// Faulty: the patch names the package by a name that it does not have.
export function apply() {}
