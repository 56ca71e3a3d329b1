// The flame graph, upright or inverted: a canvas that covers only the visible rows, and its mouse and keys.
import {Boxes} from "./boxes.js";
import {NONE} from "./data.js";
import {byId, freshContext} from "./dom.js";
import {Layout} from "./layout.js";
import {Painter, ROW_HEIGHT} from "./paint.js";
import {hideTooltip, showTooltip} from "./tooltip.js";
import {Watch} from "./watch.js";
import {figureText, nameOf} from "./words.js";
/** @import {Box} from "./boxes.js" */
/** @import {Report} from "./report.js" */

const CALLERS_IN_SIGHT = 5;

export class Graph {
	scroller = byId("graph");
	canvas = /** @type {HTMLCanvasElement} */ (this.scroller.querySelector("canvas"));
	watches = {boxes: new Watch(), zoom: new Watch()};
	/** @type {Layout | null} */
	layout = null;
	/** @type {Box | null} */
	hovered = null;
	/** @type {Box | null} Where the keys are. */
	cursor = null;
	pendingFrame = 0;

	/** @param {Report} report */
	constructor(report) {
		this.report = report;
		const {scroller, canvas} = this;
		new ResizeObserver(() => this.layout && !scroller.hidden && this.layOut(this.layout.boxes, this.layout.zoomed))
			.observe(scroller);
		scroller.onscroll = () => this.extend();
		scroller.onkeydown = event => this.onKey(event);
		canvas.onpointermove = event => this.hover(event.pointerType === "mouse" ? event : null);
		canvas.onpointerleave = () => this.hover(null);
		canvas.onclick = event => this.zoomTo(this.boxAt(event));
	}

	show() {
		const {report, watches, scroller} = this, {view, weights, focus} = report;
		scroller.hidden = !report.showsGraph;
		this.hover(null);
		const isNew = watches.boxes.changed(view, weights, focus);
		if (scroller.hidden)
			return;
		const boxes = isNew || !this.layout ? new Boxes(report, view === "inverted", focus) : this.layout.boxes;
		if (watches.zoom.changed(boxes, report.state[report.zoomKey])) {
			const zoomed = boxes.find(report.state[report.zoomKey]);
			this.cursor = zoomed.parent && !zoomed.group ? zoomed : null;
			this.layOut(boxes, zoomed);
			scroller.scrollTop = (zoomed.depth - CALLERS_IN_SIGHT) * ROW_HEIGHT;
		}
		this.showStatus();
		this.repaint();
	}

	showStatus() {
		const {report} = this, box = this.cursor ?? (this.layout?.zoomed.group ? this.layout.zoomed : null);
		byId("status").textContent = box ? `${figureText(report, box)}: ${nameOf(report, box)}`
			: report.showsGone ? "The stacks that only the first profile has." : "Click a box to zoom. Press ? for keys.";
	}

	/** @type {(boxes: Boxes, zoomed: Box) => void} */
	layOut(boxes, zoomed) {
		this.layout = new Layout(boxes, zoomed, this.scroller.clientWidth);
		this.extend();
	}

	extend() {
		const {scrollTop, clientHeight} = this.scroller;
		this.layout?.extend((scrollTop + clientHeight) / ROW_HEIGHT + 8);
		byId("graph-extent").style.height = `${Math.max(this.rows.length * ROW_HEIGHT, clientHeight)}px`;
		this.repaint();
	}

	get rows() {
		return this.layout?.rows ?? [];
	}

	/** @param {Box | undefined} box */
	zoomTo(box) {
		if (box)
			this.report.go({[this.report.zoomKey]: box.address, selected: box.fn === NONE ? "" : `${box.fn}`});
	}

	/** @param {Box} box */
	moveTo(box) {
		const {scrollTop, clientHeight} = this.scroller, top = box.depth * ROW_HEIGHT;
		this.cursor = box;
		this.scroller.scrollTop = Math.min(Math.max(scrollTop, top + 2 * ROW_HEIGHT - clientHeight), top);
		this.extend();
		this.showStatus();
		this.report.select(box.fn, "arrows");
	}

	/** @param {MouseEvent} event */
	boxAt({offsetX, offsetY}) {
		const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
		return row?.find(({x, width}) => offsetX >= x && offsetX < x + width)?.box;
	}

	/** @param {MouseEvent | null} event */
	hover(event) {
		const box = (event && this.boxAt(event)) ?? null;
		if (event && box)
			showTooltip(this.report, box, event);
		else
			hideTooltip();
		this.canvas.style.cursor = box ? "pointer" : "";
		if (box !== this.hovered)
			this.repaint();
		this.hovered = box;
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const zoomed = this.layout?.zoomed, box = this.cursor ?? (zoomed?.group ? zoomed.parent : zoomed);
		if (!box || event.altKey || event.metaKey || event.ctrlKey)
			return;
		const row = (this.rows[box.depth] ?? []).map(cell => cell.box), at = row.findIndex(one => one.start === box.start);
		/** @type {Record<string, Box | null | undefined>} */
		const targets = {
			ArrowUp: box.parent,
			ArrowDown: this.rows[box.depth + 1]?.find(cell => cell.box.parent === box)?.box,
			ArrowLeft: row[at - 1],
			ArrowRight: row[at + 1],
		};
		if (event.key === "Enter")
			this.zoomTo(box);
		else if (event.key in targets)
			this.moveTo(targets[event.key] ?? box);
		else
			return;
		event.preventDefault();
	}

	repaint() {
		this.pendingFrame ||= requestAnimationFrame(() => {
			this.pendingFrame = 0;
			if (!this.scroller.hidden)
				this.paint();
		});
	}

	paint() {
		const {scrollTop, clientWidth, clientHeight} = this.scroller, zoomDepth = this.layout?.zoomed.depth ?? 0;
		const context = freshContext(this.canvas, clientWidth, clientHeight), painter = new Painter(this.report, context);
		if (!this.rows.length)
			context.fillText("There are no samples here.", 0, ROW_HEIGHT);
		const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT), 0);
		for (const cell of this.rows.slice(first, first + clientHeight / ROW_HEIGHT + 2).flat()) {
			const y = Math.round(cell.box.depth * ROW_HEIGHT - scrollTop);
			painter.paintCell(cell, y, cell.box.depth < zoomDepth);
			if (cell.box === this.hovered || cell.box === this.cursor)
				painter.outline(cell, y);
		}
	}
}
