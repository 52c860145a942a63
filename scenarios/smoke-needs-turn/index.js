// Healthy: but its scenario asks for a status text, which an idle page does not show.
export function apply() {}
