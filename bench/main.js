// Runs the sections that were asked for, one after another, and prints their goals and tables.
import { availableParallelism, cpus } from 'node:os';
import { audit } from './sections/audit.js';
import { fetching } from './sections/fetch.js';
import { issue } from './sections/issue.js';
import { ledger } from './sections/ledger.js';
import { gate, hook, postgres } from './sections/sell.js';
import { start } from './sections/start.js';
import { purchases, verify } from './sections/verify.js';
import { Bench } from './support/bench.js';

/** @type {Record<string, (bench: Bench) => Promise<void>>} */
const SECTIONS = {
  issue,
  verify,
  purchases,
  start,
  audit,
  ledger,
  fetch: fetching,
  hook,
  gate,
  postgres,
};

const args = process.argv.slice(2);
const size = args.includes('--quick') ? 'quick' : args.includes('--full') ? 'full' : 'usual';
const names = args.filter((arg) => arg !== `--${size}`);
if (!names.every((name) => Object.hasOwn(SECTIONS, name))) {
  console.error(`Usage: bench/run [--quick | --full] [${Object.keys(SECTIONS).join(' | ')}]...`);
  process.exit(2);
}

const bench = new Bench(size);
// Exiting ends the servers and removes the inputs.
process.on('SIGINT', () => process.exit(130)).on('SIGTERM', () => process.exit(143));
for (const name of names.length ? names : Object.keys(SECTIONS)) {
  console.error(`[${Math.round(process.uptime())} s] ${name}`);
  try {
    await SECTIONS[name](bench);
  } catch (error) {
    console.error(error);
    bench.report.unmeasured(`The section \`${name}\``, 'it failed');
    process.exitCode = 1;
  }
  await bench.stopServers();
}

const machine = `${availableParallelism()} cores of ${cpus()[0].model}, Node ${process.versions.node}`;
const command = ['bench/run', ...args].join(' ');
console.log(`From \`${command}\` on ${machine}, in ${Math.round(process.uptime())} s.\n`);
console.log(bench.report.toMarkdown());
