// Faulty: its client adds a tab to each session, which crashes when it is opened.
export function apply() {}
