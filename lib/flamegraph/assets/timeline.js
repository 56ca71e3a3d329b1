// The strip that shows the chosen value over time, and selects a range of it.
import {matchColor, shade} from "./colors.js";
import {columnOf} from "./data.js";
import {byId, freshContext} from "./dom.js";
import {Filter} from "./filter.js";
import {Watch} from "./watch.js";
import {rangeText} from "./words.js";
/** @import {Report} from "./report.js" */

const HUE_TIMELINE = 27, UNMATCHED = "#8b93a355";
const KEY_STEPS = 20; // across the whole strip

/**
 * What each slice weighs: in all, and in the stacks that match the search.
 * @type {(report: Report) => Float64Array[]}
 */
function weighSlices({contexts, state, choice, sliceCount, search, tree}) {
	const [all, matched] = [new Float64Array(sliceCount), new Float64Array(sliceCount)];
	const filter = new Filter(contexts, state, null), isMatch = search && tree.stacksWith(search.matches);
	for (const series of choice.parts) {
		const slice = columnOf(series, "slice"), span = columnOf(series, "span"), node = columnOf(series, "node");
		filter.each(series, (row, amount) => {
			for (let at = slice[row]; at < slice[row] + span[row]; at++) {
				all[at] += amount / span[row];
				matched[at] += isMatch?.[node[row]] ? amount / span[row] : 0;
			}
		});
	}
	return [all, matched];
}

export class Timeline {
	strip = byId("strip");
	watch = new Watch();
	/** @type {Float64Array[]} */
	layers = [];
	/** @type {number | null} The slice where a drag began. */
	anchor = null;

	/** @param {Report} report */
	constructor(report) {
		this.report = report;
		const {strip} = this;
		new ResizeObserver(() => this.show()).observe(strip);
		strip.onkeydown = event => this.onKey(event);
		strip.onpointerdown = event => {
			this.anchor = event.button ? null : this.sliceAt(event);
			strip.setPointerCapture(event.pointerId);
		};
		strip.onpointermove = event => this.anchor !== null && this.showRange(this.draggedTo(event));
		strip.onpointerup = event => this.anchor !== null && this.choose(this.draggedTo(event));
		strip.onlostpointercapture = () => {
			this.anchor = null;
			this.show();
		};
	}

	show() {
		const {report, strip} = this, {isLevel} = report.choice.parts[0];
		byId("timeline").hidden = !report.sliceCount;
		strip.hidden = isLevel;
		if (isLevel)
			byId("range").textContent = "This value stands at one moment, so no range of time applies to it.";
		if (!report.sliceCount || isLevel)
			return;
		if (this.watch.changed(report.weights, report.search))
			this.layers = weighSlices(report);
		this.paint();
		this.showRange(report.range);
	}

	paint() {
		const {report, strip: {clientWidth, clientHeight}} = this, width = clientWidth / report.sliceCount;
		const context = freshContext(/** @type {HTMLCanvasElement} */ (byId("activity")), clientWidth, clientHeight);
		const most = Math.max(...this.layers[0]);
		[report.search ? UNMATCHED : shade(report, HUE_TIMELINE, 0.8), matchColor(report)].forEach((color, layer) => {
			context.beginPath();
			this.layers[layer].forEach((amount, slice) => {
				if (amount > 0)
					context.rect(slice * width, clientHeight, width, -Math.max((clientHeight - 2) * amount / most, 1));
			});
			context.fillStyle = color;
			context.fill();
		});
	}

	/** @param {number[] | null} range */
	showRange(range) {
		const {report} = this, [from, to] = range ?? [0, report.sliceCount], selection = byId("selection");
		selection.hidden = !range;
		selection.style.left = `${100 * from / report.sliceCount}%`;
		selection.style.width = `${100 * (to - from) / report.sliceCount}%`;
		byId("range").textContent = rangeText(report, [from, to]);
	}

	/** @param {PointerEvent} event */
	sliceAt({clientX}) {
		const {left, width} = this.strip.getBoundingClientRect(), {sliceCount} = this.report;
		return Math.min(Math.max(Math.floor(sliceCount * (clientX - left) / width), 0), sliceCount - 1);
	}

	/** A click without a drag selects everything. @param {PointerEvent} event */
	draggedTo(event) {
		const slice = this.sliceAt(event), anchor = this.anchor ?? slice;
		return slice === anchor ? null : [Math.min(slice, anchor), Math.max(slice, anchor) + 1];
	}

	/** @type {(range: number[] | null, gesture?: string) => void} */
	choose(range, gesture) {
		this.report.go({range: range?.join("-") ?? ""}, gesture);
	}

	/** The arrows move the range, or with Shift its end. @param {KeyboardEvent} event */
	onKey(event) {
		const {range, sliceCount} = this.report, direction = {ArrowLeft: -1, ArrowRight: 1}[event.key];
		if (!direction || event.altKey || event.metaKey)
			return;
		event.preventDefault();
		const step = Math.ceil(sliceCount / KEY_STEPS), [from, to] = range ?? [0, step];
		const move = range ? Math.min(direction * step, sliceCount - to) : 0, shift = Math.max(move, -from);
		this.choose(event.shiftKey ? [from, Math.max(to + move, from + 1)] : [from + shift, to + shift], "range");
	}
}
