// Faulty: the keys of `inject` are read as the names of services.
export const inject = { required: ['tools'], optional: ['skills'] }

export function apply() {}
