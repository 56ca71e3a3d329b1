// What stands around the views: the totals, the notes, what they are filtered by, and the legend.
import {HUE_BETTER, HUE_WORSE, shade, waitColor} from "./colors.js";
import {NONE} from "./data.js";
import {byId, definitions, dot, element} from "./dom.js";
import {FACETS} from "./filter.js";
import {formatAmount} from "./format.js";
import {NO_FILTER} from "./report.js";
import {Watch} from "./watch.js";
import {rangeText} from "./words.js";
/** @import {Report} from "./report.js" */

const LEGEND_MODULES = 5;

/** @type {(report: Report, filter: Report["filter"]) => string[][]} */
function totalsOf({data: {series, comparison}}, filter) {
	const totals = series.map(one => formatAmount(one.unit, filter.totalOf(one)));
	if (comparison)
		return [[`${series[0].label} before`, totals[0]], ["after", totals[1]]];
	return series.map((one, i) => [one.label, totals[i]]);
}

/** @type {(report: Report) => string[][]} */
function legendOf(report) {
	if (report.showsGone)
		return [["gone", shade(report, HUE_BETTER, 0.5)]];
	if (report.comparison)
		return [[report.comparison.isByShare ? "share grew" : "grew", shade(report, HUE_WORSE, 0.7)],
			["shrank", shade(report, HUE_BETTER, 0.7)], ["~ within noise", shade(report, NONE, 0)]];
	/** @type {Map<string, {hue: number, sum: number}>} */
	const origins = new Map();
	report.tree.functions.forEach(({origin, hue}, fn) =>
		origin && origins.set(origin, {hue, sum: (origins.get(origin)?.sum ?? 0) + report.weights.functionTotal[fn]}));
	const heaviest = [...origins].filter(([, {sum}]) => sum).sort((a, b) => b[1].sum - a[1].sum).slice(0, LEGEND_MODULES);
	return [...report.other.sum ? [["off the CPU", waitColor(report)]] : [],
		...heaviest.map(([name, {hue}]) => [name, shade(report, hue, 0.7)])];
}

export class Header {
	watch = new Watch();

	/** @param {Report} report */
	constructor(report) {
		const {durationNs, startMs, lost, notes, metadata = []} = report.data;
		this.report = report;
		this.totals = totalsOf(report, report.everything);
		this.facts = [...durationNs ? [["Duration", formatAmount("nanoseconds", durationNs)]] : [],
			...lost ? [["Lost samples", formatAmount("count", lost)]] : []];
		const recorded = startMs ? [["Recorded", new Date(startMs).toLocaleString()]] : [];
		byId("metadata").append(...definitions([...this.totals, ...this.facts, ...recorded, ...metadata]));
		byId("notes").append(...notes.map(note => element("li", {}, note)));
		byId("unfilter").onclick = () => report.go(NO_FILTER);
	}

	show() {
		const {report} = this, {state, range} = report;
		if (!this.watch.changed(report.weights, report.isDark))
			return;
		const filters = FACETS.filter(facet => state[facet]).map(facet => `${facet} ${state[facet]}`);
		if (range)
			filters.push(rangeText(report, range) + (report.choice.parts[0].isLevel ? " (but not for this value)" : ""));
		byId("filtered").hidden = !filters.length;
		byId("filters").textContent = `Filtered: only ${filters.join(", ")}`;

		const totals = totalsOf(report, report.filter).map(([label, total], i) =>
			[label, total, total === this.totals[i][1] ? "" : ` of ${this.totals[i][1]}`]);
		byId("facts").replaceChildren(...[...totals, ...this.facts].map(([label, value, whole = ""]) =>
			element("span", {}, `${label} `, element("b", {}, value), whole)));
		byId("legend").replaceChildren(...legendOf(report).map(([label, color]) => element("span", {}, dot(color), label)));
	}
}
