// How amounts and shares read.

/** @type {Map<string, [number, ...string[]]>} */
const SCALES = new Map([
	["nanoseconds", [1000, "ns", "µs", "ms", "s"]],
	["bytes", [1024, "B", "KiB", "MiB", "GiB", "TiB"]],
]);
const COUNTS = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0});

/** @type {(unit: string, amount: number) => string} */
export function formatAmount(unit, amount) {
	const scale = SCALES.get(unit);
	if (!scale || !amount)
		return COUNTS.format(amount) + (amount && unit && unit !== "count" ? ` ${unit}` : "");
	const [step, ...names] = scale;
	let level = 0;
	for (; level + 1 < names.length && Math.abs(amount) >= step - 0.5; level++)
		amount /= step;
	const size = Math.abs(amount);
	return `${amount.toFixed(!level || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2)} ${names[level]}`;
}

/** @type {(part: number, whole: number) => string} */
export function formatShare(part, whole) {
	const percent = whole ? 100 * part / whole : 0;
	if (percent > 0 && percent < 0.005)
		return "<0.01%";
	return `${percent.toFixed(percent && Math.abs(percent) < 0.1 ? 2 : 1)}%`;
}

/** @type {(count: number, noun: string) => string} */
export function formatCount(count, noun) {
	return `${COUNTS.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}
