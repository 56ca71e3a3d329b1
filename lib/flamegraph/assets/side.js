// The side panel: the heaviest functions or waits, or the selected function with its callers and callees.
import {Boxes} from "./boxes.js";
import {colorOf} from "./colors.js";
import {NONE, sumOf} from "./data.js";
import {byId, definitions, dot, element, withBar} from "./dom.js";
import {formatAmount, formatShare} from "./format.js";
import {fitName} from "./names.js";
import {rankedWaits} from "./waits.js";
import {Watch} from "./watch.js";
import {amountText, beforeAndAfter, changeElement, figureRows, placeOf, shareText} from "./words.js";
/** @import {Report} from "./report.js" */
/** @typedef {{fn: number, total: number, other: number}} Entry */

const NAME_COLUMNS = 27;
const MORE_AT_ONCE = 200;

/**
 * A heading and the first items, then a button for the rest.
 * @template Item
 * @param {string} title
 * @param {Item[]} items
 * @param {number} limit
 * @param {(item: Item) => HTMLElement} make
 */
function list(title, items, limit, make) {
	/** @type {(from: number, to: number) => HTMLElement[]} */
	const part = (from, to) => {
		const more = element("button", {className: "more"}, `and ${formatAmount("count", items.length - to)} more`);
		more.onclick = () => {
			const added = part(to, to + MORE_AT_ONCE);
			more.replaceWith(...added);
			added[0].focus();
		};
		return [...items.slice(from, to).map(make), ...items.length > to ? [more] : []];
	};
	return items.length ? [element("section", {}, element("h2", {}, title), ...part(0, limit))] : [];
}

/** @type {(report: Report, fn: number, figure: Node | string) => HTMLElement} */
function entryButton(report, fn, figure) {
	const {labels} = report.tree.functions[fn];
	return element("button", {className: "entry", title: labels[0], onclick: () => report.select(fn)},
		dot(colorOf(report, fn)), element("span", {}, fitName(labels, NAME_COLUMNS)), element("data", {}, figure));
}

/** @type {(report: Report, title: string, entries: Entry[], limit: number) => HTMLElement[]} */
function functionList(report, title, entries, limit) {
	const {comparison} = report;
	/** @param {Entry} entry */
	const size = ({total, other}) => Math.abs(comparison ? total - other : total);
	const ranked = entries.filter(entry => entry.total || (comparison && entry.other)).sort((a, b) => size(b) - size(a));
	return list(title, ranked, limit, entry => withBar(
		entryButton(report, entry.fn, comparison ? changeElement(report, entry) : shareText(report, entry.total)),
		size(entry) / size(ranked[0])));
}

/** @param {Report} report */
function waitLists(report) {
	const all = rankedWaits(report), {name, label} = report.choice;
	const title = `${name.endsWith("off_cpu") ? "Waits" : label}, by the program's own function`;
	return [false, true].flatMap(isIdle => {
		const waits = all.filter(wait => wait.isIdle === isIdle), sum = sumOf(waits.map(({amount}) => amount));
		return list(isIdle ? "Threads that only idled" : title, waits, isIdle ? 3 : 10,
			({fn, caller, kind, amount}) => {
				const button = entryButton(report, fn, isIdle ? "" : formatShare(amount, sum));
				const from = caller === NONE ? "" : `, from ${fitName(report.tree.functions[caller].forms, NAME_COLUMNS)}`;
				button.append(element("small", {}, `${kind}, ${amountText(report, amount)}${from}`));
				return withBar(button, isIdle ? 0 : amount / sum);
			});
	});
}

/** @param {Report} report */
function overviewPanel(report) {
	/** @param {"functionSelf" | "functionTotal"} column */
	const entries = column =>
		report.listedFunctions().map(fn => ({fn, total: report.weights[column][fn], other: report.other[column][fn]}));
	if (report.search)
		return functionList(report, "Matches, by total", entries("functionTotal"), 40);
	if (report.comparison) {
		const totals = entries("functionTotal");
		return [
			...functionList(report, "Largest changes in self", entries("functionSelf"), 10),
			...functionList(report, "Gone, by total", totals.filter(entry => !beforeAndAfter(report, entry)[1]), 5),
			...functionList(report, "New, by total", totals.filter(entry => !beforeAndAfter(report, entry)[0]), 5),
		];
	}
	const waits = waitLists(report), selves = entries("functionSelf");
	if (!waits.length)
		return functionList(report, "Top functions, by self", selves, 40);
	if (report.choice.parts.length === 1)
		return waits;
	const running = selves.map(({fn, total, other}) => ({fn, total: Math.round(total - other), other: 0}));
	return [...waits, ...functionList(report, "On the CPU, by self", running, 20)];
}

/** @type {(report: Report, fn: number) => HTMLElement[]} */
function functionPanel(report, fn) {
	/** @param {boolean} isInverted */
	const neighbours = isInverted => {
		const boxes = new Boxes(report, isInverted, fn);
		return boxes.childrenOf(boxes.root);
	};
	/** @param {"functionSelf" | "functionTotal"} column */
	const amounts = column => ({total: report.weights[column][fn], other: report.other[column][fn]});
	/** @type {(label: string, title: string, onclick: () => void) => HTMLElement} */
	const action = (label, title, onclick) => element("button", {className: "chip", title, onclick}, label);
	return [
		element("h3", {}, report.tree.functions[fn].name),
		element("p", {}, placeOf(report, fn)),
		element("dl", {}, ...definitions(figureRows(report, amounts("functionTotal"), amounts("functionSelf")))),
		action("Focus", "Merge all its calls (f)", () => report.focusOn(fn)),
		...report.data.sources ? [action("Source", "Its lines (4)", () => report.go({view: "source"}))] : [],
		action("Close", "Back to the overview", () => report.select(NONE)),
		...functionList(report, "Called by", neighbours(true), 10),
		...functionList(report, "Calls", neighbours(false), 20),
	];
}

export class SidePanel {
	watch = new Watch();

	/** @param {Report} report */
	constructor(report) {
		this.report = report;
	}

	show() {
		const {report} = this, {selected} = report;
		if (!this.watch.changed(report.weights, report.search, selected, report.isDark))
			return;
		byId("side").replaceChildren(...selected === NONE ? overviewPanel(report) : functionPanel(report, selected));
		byId("side").scrollTop = 0;
	}
}
