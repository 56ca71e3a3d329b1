// The profile, and what can be computed from it. Nothing here recurses or touches the page.
const NONE = -1;

// The call tree in columns. Nodes are in depth-first order, so node + 1 up to end[node] are its descendants.
class CallTree {
	constructor(data) {
		this.functions = data.functions.map(([name, module, file, line, hue]) =>
			({name, module: data.places[module], file: data.places[file], line, hue}));
		this.size = data.nodeCount;
		this.fn = new Int32Array(this.size).fill(NONE);
		this.parent = new Int32Array(this.size).fill(NONE);
		this.end = new Int32Array(this.size).fill(this.size);
		this.isOutermost = new Uint8Array(this.size); // its function is not also further up
		const active = new Int32Array(this.functions.length);
		let current = 0, next = 1;
		for (const step of data.nodes) {
			for (let left = step; left < 0; left++) {
				active[this.fn[current]]--;
				this.end[current] = next;
				current = this.parent[current];
			}
			if (step >= 0) {
				this.fn[next] = step;
				this.parent[next] = current;
				this.isOutermost[next] = active[step]++ === 0;
				current = next++;
			}
		}
	}

	// The nodes of these functions that lie inside no other of them.
	outermost(isWanted) {
		const nodes = [];
		for (let node = 1; node < this.size; node = isWanted(this.fn[node]) ? this.end[node] : node + 1)
			if (isWanted(this.fn[node]))
				nodes.push(node);
		return nodes;
	}
}

// The sum of some series over the tree, for one thread or for NONE in particular.
class Weights {
	constructor(tree, seriesList, thread) {
		this.self = new Float64Array(tree.size);
		this.functionSelf = new Float64Array(tree.functions.length);
		this.functionTotal = new Float64Array(tree.functions.length);
		for (const {leaves, scale} of seriesList)
			for (let i = 0; i < leaves.length; i += 3)
				if (thread === NONE || leaves[i + 1] === thread)
					this.self[leaves[i]] += leaves[i + 2] * scale;
		this.total = this.self.slice();
		for (let node = seriesList.length ? tree.size - 1 : 0; node > 0; node--) {
			this.total[tree.parent[node]] += this.total[node];
			this.functionSelf[tree.fn[node]] += this.self[node];
			if (tree.isOutermost[node])
				this.functionTotal[tree.fn[node]] += this.total[node];
		}
		this.sum = this.total[0];
	}
}

// What a graph draws: boxes that each merge some nodes, and whose children are found on demand. So
// inverting or focusing costs only as much as is on the screen. A box has two weights: `total` sets its
// width, and `other` is the compared profile's, or the part that was spent off the CPU.
class Boxes {
	constructor(tree, weights, other, isInverted, focus) {
		Object.assign(this, {tree, weights, other, isInverted});
		// Going up, a stack keeps the weight of the node where it started.
		const column = isInverted && focus === NONE ? "self" : "total";
		this.amounts = weights[column];
		this.otherAmounts = other[column];
		this.root = Boxes.create(focus, null);
		if (focus !== NONE)
			tree.outermost(fn => fn === focus).forEach(node => this.add(this.root, node, node));
		else if (!isInverted)
			this.add(this.root, 0, 0);
		else
			for (let node = 1; node < tree.size; node++)
				this.add(this.root, node, node);
	}

	static create(fn, parent) {
		const depth = parent ? parent.depth + 1 : 0;
		return {fn, parent, depth, start: 0, total: 0, other: 0, self: 0, members: [], children: null};
	}

	add(box, node, origin) {
		if (!this.amounts[origin] && !this.otherAmounts[origin])
			return;
		box.members.push(node, origin);
		box.total += this.amounts[origin];
		box.other += this.otherAmounts[origin];
		box.self += this.weights.self[node];
	}

	// Heaviest first, with those that have no width last.
	childrenOf(box) {
		if (box.children)
			return box.children;
		const {fn, parent, end} = this.tree, found = new Map();
		const add = (node, origin) => {
			if (!found.has(fn[node]))
				found.set(fn[node], Boxes.create(fn[node], box));
			this.add(found.get(fn[node]), node, origin);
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
		box.children.sort((a, b) => b.total - a.total || a.fn - b.fn);
		let start = box.start;
		for (const child of box.children) {
			child.start = start;
			start += child.total;
		}
		return box.children;
	}
}

// The same test as lib/calltree/noise.c.
function exceedsNoise({beforeUnit, afterUnit, threshold}, before, after) {
	const deviation = Math.sqrt(Math.abs(before) * afterUnit + Math.abs(after) * beforeUnit);
	return Math.abs(after - before) > threshold * deviation + Math.max(beforeUnit, afterUnit);
}

const SCALES = new Map([
	["nanoseconds", [1000, "ns", "µs", "ms", "s"]],
	["bytes", [1024, "B", "KiB", "MiB", "GiB", "TiB"]],
]);
const COUNTS = new Intl.NumberFormat("en-US", {maximumFractionDigits: 0});

function formatAmount(unit, amount) {
	if (!SCALES.has(unit) || !amount)
		return COUNTS.format(amount);
	const [step, ...names] = SCALES.get(unit);
	let level = 0;
	for (; level + 1 < names.length && Math.abs(amount) >= step - 0.5; level++)
		amount /= step;
	const size = Math.abs(amount);
	return `${amount.toFixed(!level || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2)} ${names[level]}`;
}

function formatShare(part, whole) {
	const percent = whole ? 100 * part / whole : 0;
	return `${percent.toFixed(percent && Math.abs(percent) < 0.1 ? 2 : 1)}%`;
}

