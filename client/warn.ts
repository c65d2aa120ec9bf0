export const warn = (message: string): void => process.emitWarning(message, 'SteadyhandWarning');
