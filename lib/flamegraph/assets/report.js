// The profile as the URL's state shows it. Every part of the page draws from this, and changes it by go().
import {Address} from "./address.js";
import {NONE} from "./data.js";
import {FACETS, Filter, contextsOf} from "./filter.js";
import {searchFor} from "./search.js";
import {CallTree, Weights} from "./tree.js";
import {Watch} from "./watch.js";
/** @import {PageData, Series, TreeData} from "./data.js" */
/** @import {Search} from "./search.js" */

export const NO_FILTER = {program: "", process: "", thread: "", label: "", range: ""};
const BLANK = {view: "flame", value: "", ...NO_FILTER, focus: "", zoom: "", invertedZoom: "", selected: "", search: "", sort: ""};

/**
 * What the value buttons offer: `parts` set the widths, and `others` give each box its second weight.
 * @type {(data: PageData) => {name: string, label: string, parts: Series[], others: Series[]}[]}
 */
function choicesOf({series, comparison}) {
	if (comparison) {
		const [before, after, gone] = series;
		return [
			{name: "before", label: "Before", parts: [before], others: [after]},
			{name: "after", label: "After", parts: [after], others: [before]},
			...gone.rowCount ? [{name: "gone", label: "Gone", parts: [{...gone, scale: 1}], others: []}] : [],
		];
	}
	const [cpu, waits] = ["cpu", "off_cpu"].map(name => series.find(one => one.name === name && one.rowCount));
	return [
		...series.map(one => ({name: one.name, label: one.label, parts: [one], others: []})),
		...cpu && waits ? [{name: "cpu,off_cpu", label: "CPU + off-CPU", parts: [cpu, waits], others: [waits]}] : [],
	];
}

export class Report {
	isDark = false;
	/** @type {Search | null} */
	search = null;
	watches = {filter: new Watch(), weights: new Watch(), search: new Watch()};

	/**
	 * @param {PageData & TreeData} data
	 * @param {() => void} onChange
	 */
	constructor(data, onChange) {
		this.data = data;
		this.tree = new CallTree(data);
		this.choices = choicesOf(data);
		this.contexts = contextsOf(data);
		this.views = ["flame", "inverted", "table", ...data.sources ? ["source"] : []];
		this.sliceCount = data.sliceNs ? Math.floor((data.endNs ?? 0) / data.sliceNs) + 1 : 0;
		this.everything = this.filter = new Filter(this.contexts, {}, null);
		this.nothing = this.weights = this.other = new Weights(this.tree, new Float64Array(this.tree.size));
		this.whole = 0; // what shares are of
		this.address = new Address(BLANK, () => {
			this.update();
			onChange();
		});
		this.update();
	}

	update() {
		const {state, watches, choice} = this;
		if (watches.filter.changed(state.range, ...FACETS.map(facet => state[facet])))
			this.filter = new Filter(this.contexts, state, this.range);
		if (watches.weights.changed(this.filter, choice)) {
			[this.weights, this.other] = [choice.parts, choice.others].map(list =>
				list.length ? new Weights(this.tree, this.filter.sumsBy(list, "node", this.tree.size)) : this.nothing);
			this.whole = this.showsGone ? this.filter.totalOf(this.data.series[0]) : this.weights.sum;
		}
		if (watches.search.changed(state.search))
			this.search = state.search ? searchFor(state.search, this.tree.functions) : null;
	}

	// Anyone can edit a URL, so these fall back where it makes no sense.

	get state() {
		return this.address.state;
	}

	get view() {
		return this.views.includes(this.state.view) ? this.state.view : BLANK.view;
	}

	get choice() {
		return this.choices.find(({name}) => name === this.state.value) ?? this.choices[this.data.shown];
	}

	get range() {
		const [from, to] = this.state.range.split("-").map(text => Math.round(Number(text)));
		return from < to && from < this.sliceCount ? [from, Math.min(to, this.sliceCount)] : null;
	}

	get focus() {
		return this.functionNamed(this.state.focus);
	}

	get selected() {
		return this.functionNamed(this.state.selected);
	}

	/** @param {string} text */
	functionNamed(text) {
		return text && this.tree.functions[Number(text)] ? Number(text) : NONE;
	}

	get showsGraph() {
		return this.view === "flame" || this.view === "inverted";
	}

	// Each graph has its own zoom, which stays while another view is shown.
	get zoomKey() {
		return this.view === "inverted" ? "invertedZoom" : "zoom";
	}

	get showsGone() {
		return Boolean(this.data.comparison) && this.choice.name === "gone";
	}

	get comparison() {
		return this.showsGone ? undefined : this.data.comparison;
	}

	// Those that have any weight, and match the search.
	listedFunctions() {
		return [...this.tree.functions.keys()].filter(fn =>
			(this.weights.functionTotal[fn] || this.other.functionTotal[fn]) && (this.search?.matches[fn] ?? true));
	}

	/** @type {(changes: Partial<typeof BLANK>, gesture?: string) => void} */
	go(changes, gesture) {
		this.address.go(changes, gesture);
	}

	/** @type {(fn: number, gesture?: string) => void} */
	select(fn, gesture) {
		this.go({selected: fn === NONE ? "" : `${fn}`}, gesture);
	}

	/** @param {number} fn */
	focusOn(fn) {
		const focus = fn === NONE ? "" : `${fn}`, view = this.showsGraph ? this.view : "flame";
		this.go({view, focus, selected: focus || this.state.selected, zoom: "", invertedZoom: ""});
	}
}
