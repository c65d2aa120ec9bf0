// The SDK takes and source-maps a stack trace for every promise, only for the UI's "Call Stack" tab, and that is most
// of a workflow task's time. The current details say more. An error keeps the frame that threw it.
// Only Steadyhand's own bundle loads this: an application's workflows keep their stacks.
Error.stackTraceLimit = 1;
