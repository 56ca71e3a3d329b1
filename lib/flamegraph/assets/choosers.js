// The lists that choose a program, a process, a thread or a label.
import {sumOf} from "./data.js";
import {byId, element} from "./dom.js";
import {FACETS, Filter} from "./filter.js";
import {formatAmount, formatShare} from "./format.js";
import {Watch} from "./watch.js";
/** @import {Facet} from "./filter.js" */
/** @import {Report} from "./report.js" */

const MOST_OPTIONS = 1000;
const ALL = {program: "All programs", process: "All processes", thread: "All threads", label: "Any label"};
// A choice ends those of the lists that it narrows.
const NARROWED = {program: {process: "", thread: ""}, process: {thread: ""}, thread: {}, label: {}};

/**
 * Each option has its share of what the other lists leave.
 * @type {(report: Report, facet: Facet) => HTMLOptionElement[]}
 */
function optionsOf({contexts, state, range, choice}, facet) {
	const others = new Filter(contexts, {...state, ...NARROWED[facet], [facet]: ""}, range);
	const amounts = others.sumsBy(choice.parts, "context", contexts.length), whole = sumOf(amounts);
	/** @type {Map<string, number>} */
	const sums = new Map(state[facet] ? [[state[facet], 0]] : []);
	contexts.forEach((context, i) => {
		for (const name of amounts[i] ? context[facet] : [])
			sums.set(name, (sums.get(name) ?? 0) + amounts[i]);
	});
	const options = [...sums].sort((a, b) => b[1] - a[1]).filter(([name], i) => i < MOST_OPTIONS || name === state[facet])
		.map(([value, sum]) => element("option", {value}, `${value}: ${formatShare(sum, whole)}`));
	if (sums.size > options.length)
		options.push(element("option", {disabled: true}, `and ${formatAmount("count", sums.size - options.length)} lighter ones`));
	return [element("option", {value: ""}, ALL[facet]), ...options];
}

export class Choosers {
	watch = new Watch();

	/** @param {Report} report */
	constructor(report) {
		this.report = report;
		const [program, process, thread, label] = FACETS.map(facet => new Set(report.contexts.flatMap(context => context[facet])).size);
		const isUseful = {program: program > 1 && program < process, process: process > 1, thread: thread > process, label: label > 0};
		this.lists = FACETS.filter(facet => isUseful[facet]).map(facet => {
			const select = element("select", {id: facet});
			select.setAttribute("aria-label", facet);
			select.onchange = () => report.go({...NARROWED[facet], [facet]: select.value});
			byId("choosers").append(select);
			return {facet, select};
		});
	}

	show() {
		if (!this.watch.changed(this.report.weights))
			return;
		for (const {facet, select} of this.lists) {
			select.replaceChildren(...optionsOf(this.report, facet));
			select.value = this.report.state[facet];
		}
	}
}
