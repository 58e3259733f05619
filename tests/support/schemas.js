// The JSON Schemas of the specification.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv2020 } from 'ajv/dist/2020.js';

/**
 * @param {string} path A file of `spec/`.
 * @returns {string}
 */
export const readSpec = (path) => readFileSync(inSpec(path), 'utf8');

/**
 * @param {string} folder A folder of `spec/`.
 * @returns {[string, import('./buyers.js').Json][]} The name and the JSON of each file in it.
 */
export const readSpecFolder = (folder) =>
  readdirSync(inSpec(folder)).map((name) => [name, JSON.parse(readSpec(join(folder, name)))]);

/**
 * @param {string} path
 * @returns {string}
 */
const inSpec = (path) => join(import.meta.dirname, '../../spec', path);

const ajv = new Ajv2020({ allowUnionTypes: true });
for (const [name, schema] of readSpecFolder('schemas')) ajv.addSchema(schema, name);

/**
 * @param {string} format Such as `report`, for `spec/schemas/report.schema.json`.
 * @param {unknown} value
 * @param {string} [part] One of the schema's `$defs`.
 * @returns {void}
 */
export function assertSchema(format, value, part) {
  const valid = ajv.validate(`${format}.schema.json${part ? `#/$defs/${part}` : ''}`, value);
  assert.ok(valid, `${JSON.stringify(ajv.errors)} in ${JSON.stringify(value)}`);
}
