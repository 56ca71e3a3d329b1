// Which samples count: those of a program, a process, a thread, a label and a range of time.
import {columnOf} from "./data.js";
/** @import {ColumnName, PageData, Series} from "./data.js" */

export const FACETS = /** @type {const} */ (["program", "process", "thread", "label"]);
/** @typedef {typeof FACETS[number]} Facet */
/** @typedef {Record<Facet, string[]>} Context */

/**
 * The names by which each context can be chosen.
 * @type {(data: PageData) => Context[]}
 */
export function contextsOf({contexts, threads = [], processes = [], labelSets = []}) {
	return contexts?.map(([thread, labelSet]) => {
		const {name, program, labels} = processes[threads[thread].process];
		const label = [...new Set([...labels, ...labelSets[labelSet] ?? []])];
		return {program: [program], process: [name], thread: [threads[thread].name], label};
	}) ?? [{program: [], process: [], thread: [], label: []}];
}

export class Filter {
	/**
	 * @param {Context[]} contexts
	 * @param {Partial<Record<Facet, string>>} chosen
	 * @param {number[] | null} range  the first slice, and the one after the last
	 */
	constructor(contexts, chosen, range) {
		this.range = range;
		this.keeps = contexts.map(context =>
			FACETS.every(facet => !chosen[facet] || context[facet].includes(chosen[facet])));
	}

	/**
	 * Calls `visit` with what is left of each row. A level stands at one moment, so no range applies to it.
	 * @param {Series} series
	 * @param {(row: number, amount: number) => void} visit
	 */
	each(series, visit) {
		const amount = columnOf(series, "amount"), context = columnOf(series, "context");
		const slice = columnOf(series, "slice"), span = columnOf(series, "span");
		const [from, to] = (!series.isLevel && this.range) || [0, Infinity];
		for (let row = 0; row < series.rowCount; row++) {
			const overlap = Math.min(slice[row] + span[row], to) - Math.max(slice[row], from);
			if (overlap > 0 && this.keeps[context[row]])
				visit(row, amount[row] * series.scale * (overlap / span[row]));
		}
	}

	/** @type {(seriesList: Series[], name: ColumnName, size: number) => Float64Array} */
	sumsBy(seriesList, name, size) {
		const sums = new Float64Array(size);
		for (const series of seriesList) {
			const keys = columnOf(series, name);
			this.each(series, (row, amount) => sums[keys[row]] += amount);
		}
		return sums;
	}

	/** As measured, whatever its scale. @param {Series} series */
	totalOf(series) {
		let total = 0;
		this.each(series, (_, amount) => total += amount);
		return total / series.scale;
	}
}
