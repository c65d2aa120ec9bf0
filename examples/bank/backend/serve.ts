import { startBank } from './bank.ts';

const { settings } = await startBank();
console.log('The bank is running. Give the worker these settings:');
for (const [name, value] of Object.entries(settings)) console.log(`export ${name}=${value}`);
