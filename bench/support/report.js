// Goals and tables, as Markdown.

/**
 * Three significant digits: more would be noise.
 * @param {number} value
 * @returns {string}
 */
export const figure = (value) => value.toLocaleString('en', { maximumSignificantDigits: 3 });

/** @typedef {(string | number)[]} Row */

/**
 * @param {string[]} head
 * @param {Row[]} rows
 * @returns {string}
 */
function markdownTable(head, rows) {
  /** @param {Row} row */
  const line = (row) =>
    `| ${row.map((it) => (typeof it === 'number' ? figure(it) : it)).join(' | ')} |`;
  const aligned = head.map((_, i) =>
    rows.some((row) => typeof row[i] === 'number') ? '--:' : '---',
  );
  return [line(head), `|${aligned.join('|')}|`, ...rows.map(line)].join('\n');
}

export class Report {
  /** @type {Row[]} */
  #goals = [];
  /** @type {string[]} */
  #parts = [];

  /**
   * @param {string} title
   * @param {string} caption What the figures are.
   * @param {string[]} head
   * @param {Row[]} rows
   */
  table(title, caption, head, rows) {
    this.#parts.push(`### ${title}\n\n${caption}\n\n${markdownTable(head, rows)}`);
  }

  /**
   * @param {string} work
   * @param {number} measured
   * @param {'at least' | 'at most'} side
   * @param {number} goal
   * @param {string} unit
   */
  goal(work, measured, side, goal, unit = 'x') {
    const isMet = side === 'at least' ? measured >= goal : measured <= goal;
    const gap = figure(Math.abs(measured - goal)) + (unit === '%' ? ' points' : unit);
    const verdict = isMet ? 'yes' : `**no**, by ${gap}`;
    this.#goals.push([work, `${side} ${figure(goal)}${unit}`, figure(measured) + unit, verdict]);
  }

  /**
   * @param {string} work
   * @param {string} why
   */
  unmeasured(work, why) {
    this.#goals.push([work, '', why, '**unknown**']);
  }

  /** @returns {string} */
  toMarkdown() {
    const goals = markdownTable(['Work', 'Goal', 'Measured', 'Met'], this.#goals);
    return [...(this.#goals.length ? [`### Goals\n\n${goals}`] : []), ...this.#parts].join('\n\n');
  }
}
