// The colors of boxes, in both themes.
import {NONE} from "./data.js";
import {beforeAndAfter, exceedsNoise} from "./words.js";
/** @import {Box} from "./boxes.js" */
/** @import {Report} from "./report.js" */

export const HUE_WORSE = 6, HUE_BETTER = 212;
const HUE_MATCH = 292;
const BOX_INK = "#1b1612";

/**
 * `depth` runs from 0 for the palest to 1 for the strongest.
 * @type {(report: Report, hue: number, depth: number) => string}
 */
export function shade({isDark}, hue, depth) {
	if (hue === NONE)
		return isDark ? "#8b93a3" : "#e1e4ea";
	const saturation = hue < 60 ? 88 : hue > 195 && hue < 240 ? 72 : 48; // greens and pinks glare sooner
	return isDark ? `hsl(${hue} ${0.8 * saturation}% ${76 - 14 * depth}%)` : `hsl(${hue} ${saturation}% ${88 - 22 * depth}%)`;
}

/** @type {(report: Report, fn: number) => string} */
export function colorOf(report, fn) {
	const hue = report.tree.functions[fn]?.hue ?? NONE, scatter = Math.imul(fn + 1, 0x9e3779b1) >>> 16;
	if (hue === NONE || report.data.comparison)
		return shade(report, report.showsGone ? HUE_BETTER : NONE, 0.5);
	return shade(report, hue + scatter % 17 - 7, 0.42 + (scatter >> 8) / 640);
}

/** @param {Report} report */
export function matchColor({isDark}) {
	return `hsl(${HUE_MATCH} 90% ${isDark ? 80 : 72}%)`;
}

/** @param {Report} report */
export function waitColor({isDark}) {
	return isDark ? "#2447a8" : "#2f5fc4";
}

/** @type {(report: Report, box: Box) => string} */
function colorOfChange(report, box) {
	const [before, after] = beforeAndAfter(report, box);
	if (!exceedsNoise(report, before, after))
		return shade(report, NONE, 0);
	const strength = Math.min(2 * Math.abs(after - before) / Math.max(before, after), 1);
	return shade(report, after > before ? HUE_WORSE : HUE_BETTER, strength);
}

/** @type {(report: Report, box: Box) => boolean} */
export function standsOut({search, selected}, {fn}) {
	return fn !== NONE && (search ? search.matches[fn] : fn === selected);
}

/** @type {(report: Report, box: Box) => {fill: string, ink: string}} */
export function paintOf(report, box) {
	if (standsOut(report, box))
		return {fill: matchColor(report), ink: BOX_INK};
	if (report.search)
		return report.isDark ? {fill: "#2b303b", ink: "#aab2c1"} : {fill: "#eceef2", ink: "#565f70"};
	return {fill: report.comparison ? colorOfChange(report, box) : colorOf(report, box.fn), ink: BOX_INK};
}

/**
 * For one of a group's functions: paler than a box, and the same within a module.
 * @type {(report: Report, box: Box) => string}
 */
export function sliverColor(report, box) {
	const isPlain = !report.search && !report.data.comparison;
	return isPlain ? shade(report, report.tree.functions[box.fn].hue, 0) : paintOf(report, box).fill;
}
