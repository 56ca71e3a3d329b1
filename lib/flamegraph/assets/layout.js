// Places the boxes of a zoomed graph in rows, as far down as is asked for.
/** @import {Box, Boxes} from "./boxes.js" */
/** @typedef {{box: Box, x: number, width: number}} Cell */

const NARROWEST = 1; // pixels; siblings below it are drawn in groups
const NARROWEST_IN_GROUP = 40; // whoever zooms to a group wants to read its names
const GROUP_WIDTH = 110; // room for a label, and so little that zooming to a group opens it up
const LAYOUT_BUDGET = 400000; // how many members to merge ahead of the scrolling

export class Layout {
	/**
	 * @param {Boxes} boxes
	 * @param {Box} zoomed
	 * @param {number} width
	 */
	constructor(boxes, zoomed, width) {
		this.boxes = boxes;
		this.zoomed = zoomed;
		this.scale = width / zoomed.total;
		/** @type {Cell[][]} */
		this.rows = [];
		for (let box = zoomed.group ? zoomed.parent : zoomed; box && zoomed.total > 0; box = box.parent)
			this.rows.push([{box, x: 0, width}]);
		this.rows.reverse();
	}

	/** @type {(cells: Cell[], parent: Box) => void} */
	addChildren(cells, parent) {
		const {zoomed, scale} = this, children = this.boxes.childrenOf(parent);
		const group = parent === zoomed.parent ? zoomed.group : null;
		const end = group ? group.from + group.boxes.length : children.length;
		for (let from = group?.from ?? 0, to; from < end && children[from].total > 0; from = to) {
			const first = children[from];
			let width = first.total * scale;
			const isThin = width < (group ? NARROWEST_IN_GROUP : NARROWEST);
			for (to = from + 1; isThin && to < end && children[to].total > 0 && width < GROUP_WIDTH; to++)
				width += children[to].total * scale;
			if (width >= NARROWEST) {
				const box = to > from + 1 ? this.boxes.groupOf(parent, from, to) : first;
				cells.push({box, x: (first.start - zoomed.start) * scale, width});
			}
		}
	}

	/**
	 * Lays out that many rows, and those below while that is cheap.
	 * @param {number} count
	 */
	extend(count) {
		let work = 0;
		for (let row = this.rows.at(-1); row?.length && (this.rows.length < count || work < LAYOUT_BUDGET);) {
			/** @type {Cell[]} */
			const cells = [];
			for (const {box} of row) {
				work += box.members.length / 2;
				if (!box.group)
					this.addChildren(cells, box);
			}
			this.rows.push(row = cells);
		}
	}
}
