// The table of functions. Rows are made as they are scrolled to.
import {colorOf} from "./colors.js";
import {NONE} from "./data.js";
import {byId, dot, element, withBar} from "./dom.js";
import {fitName} from "./names.js";
import {rankedWaits} from "./waits.js";
import {Watch} from "./watch.js";
import {amountText, beforeAndAfter, changeElement, shareText} from "./words.js";
/** @import {Report} from "./report.js" */

/**
 * A narrow table leaves out the columns whose kind is "place", and then those that are "minor".
 * @typedef {{title: string, kind: string, key: (fn: number) => number | string, cell: (fn: number) => HTMLElement}} Column
 */

const PAGE_OF_ROWS = 150;
const TABLE_CHARACTER_WIDTH = 7.3, NAME_PADDING = 38;

/** @type {(report: Report, title: string, key: (fn: number) => number) => Column} */
function amountColumn(report, title, key) {
	return {title, kind: "number minor", key, cell: fn => element("td", {}, amountText(report, key(fn)))};
}

/** @type {(report: Report) => Column[]} */
function changeColumns(report) {
	/** @type {(column: "functionSelf" | "functionTotal", fn: number) => {total: number, other: number}} */
	const amounts = (column, fn) => ({total: report.weights[column][fn], other: report.other[column][fn]});
	/** @type {(title: string, column: "functionSelf" | "functionTotal") => Column} */
	const change = (title, column) => ({title, kind: "number",
		key: fn => beforeAndAfter(report, amounts(column, fn)).reduce((before, after) => after - before),
		cell: fn => element("td", {}, changeElement(report, amounts(column, fn)))});
	const sides = ["Self before", "Self after"].map((title, side) =>
		amountColumn(report, title, fn => beforeAndAfter(report, amounts("functionSelf", fn))[side]));
	const total = change("Total change", "functionTotal");
	return [change("Self change", "functionSelf"), ...sides, {...total, kind: "number minor"}];
}

/** @type {(report: Report) => Column[]} */
function weightColumns(report) {
	/** @type {(title: string, values: Float64Array) => Column[]} */
	const pair = (title, values) => [amountColumn(report, title, fn => values[fn]),
		{title: `${title} %`, kind: "number", key: fn => values[fn],
			cell: fn => withBar(element("td", {}, shareText(report, values[fn])), values[fn] / report.whole)}];
	const columns = [...pair("Self", report.weights.functionSelf), ...pair("Total", report.weights.functionTotal)];
	const waits = rankedWaits(report).filter(({isIdle}) => !isIdle);
	if (!waits.length || report.choice.parts.length > 1)
		return columns;
	// Every wait ends in the same function of the kernel, so self says nothing.
	const waited = new Float64Array(report.tree.functions.length);
	waits.forEach(({fn, amount}) => waited[fn] += amount);
	return [{...amountColumn(report, report.choice.name === "off_cpu" ? "Waited" : "Own", fn => waited[fn]), kind: "number"}, ...columns.slice(2)];
}

export class FunctionTable {
	scroller = byId("table");
	body = /** @type {HTMLTableSectionElement} */ (this.scroller.querySelector("tbody"));
	watch = new Watch();
	/** @type {Column[]} */
	columns = [];
	/** @type {number[]} */
	functions = [];
	nameRoom = 0;

	/** @param {Report} report */
	constructor(report) {
		this.report = report;
		const {scroller} = this;
		scroller.onscroll = () => scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight && this.addRows();
		scroller.onkeydown = event => this.onKey(event);
		window.addEventListener("resize", () => this.show());
	}

	show() {
		const {report, scroller} = this;
		scroller.hidden = report.view !== "table";
		if (scroller.hidden)
			return;
		if (this.watch.changed(report.weights, report.search, report.state.sort, report.isDark, innerWidth))
			this.fill();
		this.body.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
		const row = this.body.rows[this.functions.indexOf(report.selected)];
		row?.setAttribute("aria-selected", "true");
		row?.scrollIntoView({block: "nearest"});
		byId("status").textContent = "Enter or a double click merges all of a function's calls.";
	}

	/** @returns {Column[]} */
	textColumns() {
		const {functions} = this.report.tree;
		/** @type {(title: string, key: (fn: number) => string) => Column} */
		const place = (title, key) => ({title, kind: "place", key, cell: fn => element("td", {title: key(fn)}, key(fn))});
		return [
			{title: "Function", kind: "name", key: fn => functions[fn].name, cell: fn => element("td",
				{title: functions[fn].name}, dot(colorOf(this.report, fn)), fitName(functions[fn].forms, this.nameRoom))},
			place("Module", fn => functions[fn].origin),
			place("File", fn => functions[fn].file.replace(/.*[/\\]/, "")),
		];
	}

	// The URL names the column to sort by, after a "-" if its usual order is reversed.
	fill() {
		const {report} = this, {sort} = report.state, isReversed = sort.startsWith("-");
		this.columns = [...report.comparison ? changeColumns(report) : weightColumns(report), ...this.textColumns()];
		const sorted = this.columns.find(({title}) => title === sort.replace(/^-/, "")) ?? this.columns[0];
		const sign = sorted.kind.includes("number") === isReversed ? 1 : -1;
		const keys = report.tree.functions.map((_, fn) => sorted.key(fn));
		this.functions = report.listedFunctions();
		this.functions.sort((a, b) => sign * (keys[a] < keys[b] ? -1 : keys[a] > keys[b] ? 1 : 0));
		const headings = this.columns.map(column => {
			const {title, kind} = column, isSorted = column === sorted;
			const onclick = () => report.go({sort: isSorted && !isReversed ? `-${title}` : title});
			const heading = element("th", {className: kind, scope: "col"}, element("button", {id: `sort ${title}`, onclick}, title));
			if (isSorted)
				heading.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
			return heading;
		});
		byId("headings").replaceChildren(...headings);
		this.body.replaceChildren();
		this.nameRoom = Math.floor(((headings.at(-3)?.clientWidth ?? 0) - NAME_PADDING) / TABLE_CHARACTER_WIDTH);
		this.scroller.scrollTop = 0;
		this.addRows();
	}

	addRows() {
		const {report} = this, count = this.body.rows.length;
		for (const fn of this.functions.slice(count, count + PAGE_OF_ROWS)) {
			const cells = this.columns.map(({kind, cell}) => {
				const made = cell(fn);
				made.classList.add(...kind.split(" "));
				return made;
			});
			this.body.append(element("tr", {onclick: () => report.select(fn), ondblclick: () => report.focusOn(fn)}, ...cells));
		}
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const {report, functions} = this, step = {ArrowDown: 1, ArrowUp: -1}[event.key];
		if (step) {
			const row = Math.min(Math.max(functions.indexOf(report.selected) + step, 0), functions.length - 1);
			if (row === this.body.rows.length)
				this.addRows();
			this.scroller.focus();
			report.select(functions[row] ?? NONE, "arrows");
		} else if (event.key === "Enter" && event.target === this.scroller && functions.length) {
			report.focusOn(functions.includes(report.selected) ? report.selected : functions[0]);
		} else {
			return;
		}
		event.preventDefault();
	}
}
