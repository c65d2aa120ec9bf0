import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';

export const SERVER = resolve('test/fixtures/mcp-server.mjs');

const inputSchema = { type: 'object', properties: { order: { type: 'string' }, customerId: { type: 'string' } } };

export const TOOLS = [
  { name: 'lookup', description: 'Looks up.', inputSchema, annotations: { readOnlyHint: true } },
  { name: 'wipe', description: 'Wipes.', inputSchema },
  { name: 'orders.list', description: 'Lists.', inputSchema: { ...inputSchema, required: ['customerId'] } },
  { name: 'cancel', description: 'Cancels.', inputSchema },
  { name: 'send', description: 'Sends.', inputSchema, annotations: { readOnlyHint: false } },
];

/** A project's folder, in which the test's MCP server runs too. */
export function shop() {
  const directory = mkdtempSync(join(tmpdir(), 'steadyhand-mcp-'));
  const path = (name) => join(directory, name);
  const children = [];
  const offer = (tools) => writeFileSync(path('tools.json'), JSON.stringify(tools));
  const notes = () =>
    (existsSync(path('calls.jsonl')) ? readFileSync(path('calls.jsonl'), 'utf8') : '')
      .split('\n')
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  offer(TOOLS);
  mkdirSync(path('node_modules'));
  symlinkSync(resolve('.'), path('node_modules/steadyhand'));
  return {
    directory,
    path,
    offer,
    calls: () => notes().filter(({ name }) => name),
    closedSessions: () => notes().flatMap(({ closed }) => closed ?? []),
    async listen(mode, port = 0) {
      const child = spawn(process.execPath, [SERVER, mode, String(port)], { cwd: directory });
      children.push(child);
      const exited = once(child, 'exit');
      const bound = Number(await once(child.stdout, 'data'));
      return { port: bound, url: `http://127.0.0.1:${bound}/mcp`, kill: () => child.kill('SIGKILL') && exited };
    },
    /** Runs the real command on a config that has these servers. */
    cli(servers, ...args) {
      const config = `import { defineAgent } from 'steadyhand';
        import { mcpServer } from 'steadyhand/mcp';
        const tools = ${JSON.stringify(servers)}.map(mcpServer);
        export default { agents: [defineAgent({ name: 'a', model: 'claude-sonnet-5-6', tools })] };`;
      writeFileSync(path('steadyhand.config.mjs'), config);
      const command = [resolve('dist/cli/main.js'), ...args, '--config', path('steadyhand.config.mjs')];
      return new Promise((done) =>
        execFile(process.execPath, command, (error, stdout, stderr) =>
          done({ code: error?.code ?? 0, stdout, stderr }),
        ),
      );
    },
    [Symbol.dispose]() {
      for (const child of children) child.kill('SIGKILL');
      rmSync(directory, { recursive: true });
    },
  };
}
