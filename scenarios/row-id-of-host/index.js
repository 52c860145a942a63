// Faulty: its row takes the id of one that the host ships.
export function apply() {}
