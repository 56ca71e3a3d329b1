// How the report's functions and figures read.
import {NONE} from "./data.js";
import {element} from "./dom.js";
import {formatAmount, formatCount, formatShare} from "./format.js";
/** @import {Box} from "./boxes.js" */
/** @import {Report} from "./report.js" */
/** @typedef {{total: number, other: number}} Amounts */

/**
 * The same test as lib/calltree/noise.c.
 * @type {(report: Report, before: number, after: number) => boolean}
 */
export function exceedsNoise({comparison}, before, after) {
	const {beforeUnit = 0, afterUnit = 0, threshold = 0} = comparison ?? {};
	const deviation = Math.sqrt(Math.abs(before) * afterUnit + Math.abs(after) * beforeUnit);
	return Math.abs(after - before) > threshold * deviation + Math.max(beforeUnit, afterUnit);
}

/** @type {(report: Report, amounts: Amounts) => number[]} */
export function beforeAndAfter(report, {total, other}) {
	return report.choice.name === "before" ? [total, other] : [other, total];
}

/** @type {(report: Report, value: number) => string} */
export function shareText(report, value) {
	return formatShare(value, report.whole);
}

/**
 * Where shares are compared, before's amounts are scaled and were never measured, so they read as shares.
 * @type {(report: Report, value: number) => string}
 */
export function amountText(report, value) {
	return report.comparison?.isByShare ? shareText(report, value) : formatAmount(report.choice.parts[0].unit, value);
}

/** @type {(report: Report, amounts: Amounts) => HTMLElement} */
export function changeElement(report, amounts) {
	const [before, after] = beforeAndAfter(report, amounts), isReal = exceedsNoise(report, before, after);
	const className = !isReal ? "quiet" : after > before ? "worse" : "better";
	const change = amountText(report, after - before).replace("%", " pt");
	return element("span", {className, title: isReal ? "" : "Within sampling noise"},
		`${isReal ? "" : "~ "}${after > before ? "+" : ""}${change}`);
}

/** @type {(report: Report, amounts: Amounts) => string} */
export function figureText(report, amounts) {
	if (!report.comparison) {
		const waited = amounts.other ? `, ${amountText(report, amounts.other)} of it off the CPU` : "";
		const share = `${shareText(report, amounts.total)}${report.showsGone ? " of before" : ""}`;
		return `${amountText(report, amounts.total)} (${share})${waited}`;
	}
	const [before, after] = beforeAndAfter(report, amounts);
	const growth = !before ? "new" : !after ? "gone" : `${after > before ? "+" : ""}${formatShare(after - before, before)}`;
	const verdict = exceedsNoise(report, before, after) ? growth : "within noise";
	return `${amountText(report, before)} → ${amountText(report, after)} (${verdict})`;
}

/**
 * Terms and their figures, for a box or a function.
 * @type {(report: Report, total: Amounts, self: Amounts | null) => string[][]}
 */
export function figureRows(report, total, self) {
	const rows = [["Total", figureText(report, total)], ...self ? [["Self", figureText(report, self)]] : []];
	if (report.comparison?.isByShare) {
		const [before, after] = beforeAndAfter(report, total), {unit, scale} = report.data.series[0];
		rows.push(["Measured", `${formatAmount(unit, before / scale)} → ${formatAmount(unit, after)} in total`]);
	}
	return rows;
}

/**
 * Ever shorter ways to name the box.
 * @type {(report: Report, box: Box) => string[]}
 */
export function labelsOf(report, {fn, group}) {
	if (group)
		return [formatCount(group.boxes.length, "small function"), `${formatAmount("count", group.boxes.length)} more`];
	return fn !== NONE ? report.tree.functions[fn].labels : [report.showsGone ? "gone" : "all"];
}

/** @type {(report: Report, box: Box) => string} */
export function nameOf(report, box) {
	return report.tree.functions[box.fn]?.name ?? labelsOf(report, box)[0];
}

/** @type {(report: Report, fn: number) => string} */
export function placeOf(report, fn) {
	const {origin, file, line} = report.tree.functions[fn] ?? {};
	return [origin, file && line ? `${file}:${line}` : file].filter(Boolean).join(" · ");
}

/**
 * With as many digits as a slice needs.
 * @type {(report: Report, range: number[]) => string}
 */
export function rangeText({data: {sliceNs = 1, endNs = 0}}, range) {
	const digits = Math.max(9 - Math.floor(Math.log10(sliceNs) + 1e-9), 0);
	return `${range.map(slice => (Math.min(slice * sliceNs, endNs) / 1e9).toFixed(digits)).join(" to ")} s`;
}
