export const report = () => 'all is well'
