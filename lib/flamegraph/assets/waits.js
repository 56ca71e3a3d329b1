// Ranks the chosen samples' waits in the order of lib/calltree/waits.c.
/** @import {Wait} from "./data.js" */
/** @import {Report} from "./report.js" */

/**
 * Empty unless the chosen value is of waiting or of locks.
 * @type {(report: Report) => (Wait & {amount: number})[]}
 */
export function rankedWaits({choice, filter}) {
	const series = choice.parts.find(one => one.waits);
	if (!series?.waits)
		return [];
	const amounts = filter.sumsBy([series], "wait", series.waits.length);
	return series.waits.map((wait, i) => ({...wait, amount: amounts[i]})).filter(({amount}) => amount > 0)
		.sort((a, b) => b.amount / b.discount - a.amount / a.discount);
}
