export { type DevServer, startDevServer } from '../workers/dev-server.ts';
export { assertApproval, assertCalled, assertHandedOff, assertNotCalled, assertScheduled } from './assertions.ts';
export { defineEval, type EvalCase, type EvalSuite } from './eval/suite.ts';
export { recordConversation } from './replay/recording.ts';
export { type ReplayOptions, replayConversation } from './replay/replay.ts';
export { call, fault, reply, type Script, type ScriptedRequest, type Step, thinking } from './script.ts';
export { type ScriptedClaude, scriptedClaude, transcriptProblems } from './scripted-claude.ts';
export { type TestEnvironment, type TestOptions, testAgent } from './test-agent.ts';
