// Draws the rows of a graph that are in sight.
import {matchColor, paintOf, sliverColor, standsOut, waitColor} from "./colors.js";
import {fitName} from "./names.js";
import {labelsOf} from "./words.js";
/** @import {Box} from "./boxes.js" */
/** @import {Cell} from "./layout.js" */
/** @import {Report} from "./report.js" */

export const ROW_HEIGHT = 20;
const BOX_HEIGHT = ROW_HEIGHT - 1;

export class Painter {
	/**
	 * @param {Report} report
	 * @param {CanvasRenderingContext2D} context
	 */
	constructor(report, context) {
		const style = getComputedStyle(context.canvas);
		this.report = report;
		this.context = context;
		context.font = `11.5px ${style.getPropertyValue("--code")}`;
		context.textBaseline = "middle";
		context.strokeStyle = context.fillStyle = style.color;
		context.lineWidth = 1.5;
		this.characterWidth = context.measureText("m").width;
	}

	/** @type {(cell: Cell, y: number, isAboveZoom: boolean) => void} */
	paintCell(cell, y, isAboveZoom) {
		const {context, report} = this, {box, x, width} = cell, {fill, ink} = paintOf(report, box);
		const drawn = width - Math.min(width / 4, 1);
		context.fillStyle = fill;
		context.beginPath();
		if (width > 8 && context.roundRect)
			context.roundRect(x, y, drawn, BOX_HEIGHT, 2.5);
		else
			context.rect(x, y, drawn, BOX_HEIGHT);
		context.globalAlpha = isAboveZoom ? 0.8 : 1;
		context.fill();
		context.globalAlpha = 1;
		if (box.group)
			this.paintSlivers(box.group.boxes, {box, x, width: drawn}, y);
		if (box.other && !report.comparison && !report.search) {
			context.fillStyle = waitColor(report);
			context.fillRect(x, y + BOX_HEIGHT - 2, drawn * box.other / box.total, 2);
		}
		const label = fitName(labelsOf(report, box), Math.floor((width - 8) / this.characterWidth));
		if (label) {
			context.fillStyle = ink;
			context.fillText(label, x + 4, y + BOX_HEIGHT / 2 + 0.5, width - 7);
		}
	}

	/**
	 * Each pixel gets the color of the function that is there. A match gets a pixel, however thin it is.
	 * @type {(slivers: Box[], cell: Cell, y: number) => void}
	 */
	paintSlivers(slivers, {box, x, width}, y) {
		const {context, report} = this, matched = [];
		let painted = 0;
		for (const sliver of slivers) {
			const left = width * (sliver.start - box.start) / box.total;
			if (standsOut(report, sliver)) {
				matched.push(left);
			} else if (left >= painted) {
				const right = Math.min(Math.ceil(x + left + 0.01) + 1 - x, width);
				context.fillStyle = sliverColor(report, sliver);
				context.fillRect(x + painted, y, right - painted, BOX_HEIGHT);
				painted = right;
			}
		}
		context.fillStyle = matchColor(report);
		for (const left of new Set(matched.map(Math.floor)))
			context.fillRect(x + left, y, 1, BOX_HEIGHT);
	}

	/** @type {(cell: Cell, y: number) => void} */
	outline({x, width}, y) {
		this.context.strokeRect(x + 0.75, y + 0.75, Math.max(width - 2.5, 0), BOX_HEIGHT - 1.5);
	}
}
