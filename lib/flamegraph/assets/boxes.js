// What a graph draws: boxes that each merge some nodes, and whose children are found on demand. So
// inverting or focusing costs only as much as is on the screen.
import {NONE, sumOf} from "./data.js";
/** @import {CallTree, Weights} from "./tree.js" */

export class Box {
	start = 0;
	total = 0; // sets its width
	other = 0; // the compared profile's total, or the part that was spent off the CPU
	self = 0;
	origin = 0; // a node from which the path to the box can be found again
	/** @type {number[]} Pairs of a node and the node whose weight it has. */
	members = [];
	/** @type {Box[] | null} */
	children = null;
	/** @type {{boxes: Box[], from: number} | null} In place of a function: a run of its parent's children. */
	group = null;

	/**
	 * @param {number} fn
	 * @param {Box | null} parent
	 */
	constructor(fn, parent) {
		this.fn = fn;
		this.parent = parent;
		/** @type {number} */
		this.depth = parent ? parent.depth + 1 : 0;
	}

	/** How the URL names it. @returns {string} */
	get address() {
		const {parent, group} = this;
		if (parent && group)
			return [parent.origin, parent.depth, group.from, group.from + group.boxes.length].join("-");
		return parent ? `${this.origin}-${this.depth}` : "";
	}
}

export class Boxes {
	/**
	 * @param {{tree: CallTree, weights: Weights, other: Weights}} source
	 * @param {boolean} isInverted
	 * @param {number} focus  the function at the root, or NONE
	 */
	constructor({tree, weights, other}, isInverted, focus) {
		this.tree = tree;
		this.isInverted = isInverted;
		// Going up, a stack keeps the weight of the node where it started.
		const column = isInverted && focus === NONE ? "self" : "total";
		this.amounts = weights[column];
		this.otherAmounts = other[column];
		this.selves = weights.self;
		this.root = new Box(focus, null);
		if (focus !== NONE)
			tree.outermost(fn => fn === focus).forEach(node => this.add(this.root, node, node));
		else if (!isInverted)
			this.add(this.root, 0, 0);
		else
			for (let node = 1; node < tree.size; node++)
				this.add(this.root, node, node);
	}

	/** @type {(box: Box, node: number, origin: number) => void} */
	add(box, node, origin) {
		if (!this.amounts[origin] && !this.otherAmounts[origin])
			return;
		box.members.push(node, origin);
		box.origin ||= origin;
		box.total += this.amounts[origin];
		box.other += this.otherAmounts[origin];
		box.self += this.selves[node];
	}

	/**
	 * Heaviest first, with those that have no width last. Equals are ordered by module.
	 * @param {Box} box
	 */
	childrenOf(box) {
		if (box.children)
			return box.children;
		const {fn, parent, end, functions} = this.tree;
		/** @type {Map<number, Box>} */
		const found = new Map();
		/** @type {(node: number, origin: number) => void} */
		const add = (node, origin) => {
			let child = found.get(fn[node]);
			if (!child)
				found.set(fn[node], child = new Box(fn[node], box));
			this.add(child, node, origin);
		};
		for (let i = 0; i < box.members.length; i += 2) {
			const node = box.members[i], origin = box.members[i + 1];
			if (!this.isInverted)
				for (let child = node + 1; child < end[node]; child = end[child])
					add(child, child);
			else if (box.fn === NONE)
				add(node, origin);
			else if (parent[node] > 0)
				add(parent[node], origin);
		}
		box.members = [];
		box.children = [...found.values()].filter(child => child.members.length);
		box.children.sort((a, b) => b.total - a.total || functions[a.fn].hue - functions[b.fn].hue || a.fn - b.fn);
		let start = box.start;
		for (const child of box.children) {
			child.start = start;
			start += child.total;
		}
		return box.children;
	}

	/** @type {(parent: Box, from: number, to: number) => Box} */
	groupOf(parent, from, to) {
		const boxes = this.childrenOf(parent).slice(from, to), box = new Box(NONE, parent);
		box.group = {boxes, from};
		box.start = boxes[0]?.start ?? 0;
		for (const weight of /** @type {const} */ (["total", "other", "self"]))
			box[weight] = sumOf(boxes.map(one => one[weight]));
		return box;
	}

	/**
	 * The box with that address, or the nearest above it that has any width.
	 * @param {string} address
	 */
	find(address) {
		const [origin, depth, from, to] = address.split("-").map(Number), {fn, parent} = this.tree, path = [];
		const first = this.isInverted && this.root.fn !== NONE ? parent[origin] : origin;
		for (let node = first; node > 0 && path.length < depth; node = parent[node])
			path.push(fn[node]);
		let box = this.root;
		for (const wanted of this.isInverted ? path : path.reverse()) {
			const child = this.childrenOf(box).find(one => one.fn === wanted && one.total > 0);
			if (!child)
				return box;
			box = child;
		}
		const group = to > from ? this.groupOf(box, from, to) : null;
		return group && group.total > 0 ? group : box;
	}
}
