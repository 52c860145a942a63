// Faulty: the component that the client puts in a slot throws when it renders.
export function apply() {}
