// For every promise the SDK compiles three small functions and source-maps a stack trace, only for the UI's "Call Stack"
// tab, and that is most of a workflow task's time. The current details say more. The SDK compiles those functions with
// `Promise.constructor`, so this answers them ready-made, with an Error that has no stack.
// Only Steadyhand's own bundle loads this: an application's workflows keep their stacks.
class WithoutStack {}

const READY_MADE = new Map<string, () => unknown>([
  ['return globalThis.__TEMPORAL_ACTIVATOR__', () => Reflect.get(globalThis, '__TEMPORAL_ACTIVATOR__')],
  ['return globalThis.Error', () => WithoutStack],
]);

Object.defineProperty(Promise, 'constructor', { value: (code: string) => READY_MADE.get(code) ?? Function(code) });
