// The JSON that the C files write. `fn` is always a row of the functions, and -1 stands for no row.

/**
 * @typedef {object} TreeData
 * @property {[module: number, language: number, file: number, line: number, hue: number, ...labels: string[]][]} functions
 * @property {string[]} places
 * @property {number} nodeCount
 * @property {number[]} nodes
 *
 * @typedef {"node" | "stack" | "context" | "wait" | "slice" | "span" | "amount"} ColumnName
 * @typedef {{rowCount: number, rows: Record<ColumnName, number | number[]>}} RowData
 * @typedef {{fn: number, caller: number, kind: string, discount: number, isIdle: boolean}} Wait
 * @typedef {RowData & {name: string, label: string, unit: string, scale: number, isLevel: boolean, waits?: Wait[]}} Series
 * @typedef {{beforeUnit: number, afterUnit: number, threshold: number, isByShare: boolean}} Comparison
 *
 * @typedef {object} Sources
 * @property {[fn: number, file: number, line: number][][]} frames  each with its inlined callees last
 * @property {number[]} stackParents
 * @property {number[]} stackFrames
 * @property {{path: string, problem: string, lines: Record<number, string>}[]} files
 *
 * @typedef {object} PageData
 * @property {string[]} notes
 * @property {Series[]} series  in a comparison: before, after and gone
 * @property {number} shown
 * @property {Comparison} [comparison]  when it is there, nothing below is
 * @property {number} [startMs]
 * @property {number} [durationNs]
 * @property {number} [lost]
 * @property {[string, string][]} [metadata]
 * @property {{name: string, program: string, labels: string[]}[]} [processes]
 * @property {{name: string, process: number}[]} [threads]
 * @property {string[][]} [labelSets]
 * @property {[thread: number, labelSet: number][]} [contexts]
 * @property {number} [sliceNs]  0 if the samples have no times
 * @property {number} [endNs]
 * @property {Sources} [sources]
 */

export const NONE = -1;

/** @type {(data: RowData, name: ColumnName) => number[]} */
export function columnOf({rows, rowCount}, name) {
	const column = rows[name];
	return typeof column === "number" ? (rows[name] = new Array(rowCount).fill(column)) : column;
}

/** @type {(numbers: Iterable<number>) => number} */
export function sumOf(numbers) {
	let sum = 0;
	for (const number of numbers)
		sum += number;
	return sum;
}
