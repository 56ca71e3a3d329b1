// The selected function's source lines, with what the chosen samples weigh on each.
import {NONE} from "./data.js";
import {byId, element, withBar} from "./dom.js";
import {Watch} from "./watch.js";
import {amountText} from "./words.js";
/** @import {Sources} from "./data.js" */
/** @import {Report} from "./report.js" */
/** @typedef {Map<number, {self: number, total: number, lastStack: number}>} LineCounts  line 0 is unknown */

const CONTEXT_LINES = 6; // as many as sources.c keeps

/**
 * By file, as a body may include another file. A recursive stack counts once on each line.
 * @type {(report: Report, sources: Sources, fn: number) => Map<number, LineCounts>}
 */
function countLines({filter, choice}, {frames, stackParents, stackFrames}, fn) {
	const hasFunction = frames.map(places => places.some(place => place[0] === fn));
	const nearest = new Int32Array(stackFrames.length); // the stack, or the first above it, that has the function
	stackFrames.forEach((frame, stack) => nearest[stack] = hasFunction[frame] ? stack : nearest[stackParents[stack]] ?? NONE);
	/** @type {Map<number, LineCounts>} */
	const files = new Map();
	filter.sumsBy(choice.parts, "stack", stackFrames.length).forEach((amount, leaf) => {
		for (let stack = amount ? nearest[leaf] : NONE; stack !== NONE; stack = nearest[stackParents[stack]] ?? NONE) {
			const places = frames[stackFrames[stack]];
			for (const place of places.filter(one => one[0] === fn)) {
				const [, file, line] = place, lines = files.get(file) ?? new Map();
				const count = lines.get(line) ?? {self: 0, total: 0, lastStack: NONE};
				count.self += stack === leaf && place === places.at(-1) ? amount : 0;
				count.total += count.lastStack === leaf ? 0 : amount;
				count.lastStack = leaf;
				files.set(file, lines.set(line, count));
			}
		}
	});
	return files;
}

/** @type {(report: Report, fn: number, file: Sources["files"][number], counts: LineCounts) => HTMLElement[]} */
function listing(report, fn, {path, problem, lines}, counts) {
	const {file, line: start} = report.tree.functions[fn], shown = new Set(counts.keys());
	const first = file === path && start && [...shown].every(line => !line || line >= start) ? start : 1;
	for (const anchor of [...shown, first > 1 ? first : 0].filter(Boolean))
		for (let line = Math.max(anchor - CONTEXT_LINES, first); line <= anchor + CONTEXT_LINES; line++)
			if (line in lines)
				shown.add(line);
	const rows = [...shown].sort((a, b) => a - b).map((line, i, all) => {
		const {self = 0, total = 0} = counts.get(line) ?? {};
		const figures = [self, total].map(amount => withBar(element("td", {className: "number"},
			amount ? amountText(report, amount) : ""), amount / report.weights.functionTotal[fn]));
		return element("tr", {className: i && line > all[i - 1] + 1 ? "after-gap" : ""}, ...figures,
			element("td", {className: "line"}, line ? `${line}` : ""),
			line ? element("td", {className: "code"}, lines[line] ?? "") : element("td", {className: "quiet"}, "No line is known"));
	});
	const headings = ["Self", "Total", "Line", ""].map(title => element("th", {scope: "col"}, title));
	return [
		element("p", {}, path),
		...problem ? [element("p", {className: "problem"}, problem)] : [],
		element("table", {}, element("thead", {}, element("tr", {}, ...headings)), element("tbody", {}, ...rows)),
	];
}

/**
 * The heaviest function whose source is at hand.
 * @type {(report: Report, sources: Sources) => number}
 */
function heaviestWithSource(report, {files}) {
	const paths = new Set(files.filter(({lines}) => Object.keys(lines).length).map(({path}) => path));
	const {functionSelf, functionTotal} = report.weights;
	return report.listedFunctions().filter(fn => paths.has(report.tree.functions[fn].file))
		.sort((a, b) => functionSelf[b] - functionSelf[a] || functionTotal[b] - functionTotal[a])[0] ?? NONE;
}

export class SourceView {
	watch = new Watch();

	/** @param {Report} report */
	constructor(report) {
		this.report = report;
	}

	show() {
		const {report} = this, {sources} = report.data, view = byId("source");
		view.hidden = report.view !== "source";
		if (view.hidden || !sources)
			return;
		byId("status").textContent = "Select another function in the side panel.";
		if (!this.watch.changed(report.weights, report.selected, report.search))
			return;
		const fn = report.selected === NONE ? heaviestWithSource(report, sources) : report.selected;
		const unknown = {path: "The profile names no source file for this function.", problem: "", lines: {}};
		const listings = [...countLines(report, sources, fn)].flatMap(([file, counts]) =>
			listing(report, fn, sources.files[file] ?? unknown, counts));
		view.replaceChildren(element("h3", {}, report.tree.functions[fn]?.name ?? ""),
			...listings.length ? listings : [element("p", {}, "There are no samples with source here.")]);
		view.scrollTop = 0;
	}
}
