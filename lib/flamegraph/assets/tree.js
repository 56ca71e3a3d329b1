// The call tree and its weights. Nothing here recurses: stacks are very deep.
import {NONE} from "./data.js";
/** @import {TreeData} from "./data.js" */

// Nodes are in depth-first order, so node + 1 up to end[node] are its descendants.
export class CallTree {
	/** @param {TreeData} data */
	constructor({functions, places, nodeCount, nodes}) {
		this.functions = functions.map(([module, language, file, line, hue, ...labels]) => {
			const forms = places[language] ? labels.slice(1) : labels; // the first label names the language
			return {name: forms[0], forms, labels, line, hue, file: places[file], language: places[language],
				origin: places[language] || places[module]};
		});
		this.size = nodeCount;
		this.fn = new Int32Array(this.size).fill(NONE);
		this.parent = new Int32Array(this.size).fill(NONE);
		this.end = new Int32Array(this.size).fill(this.size);
		this.isOutermost = new Uint8Array(this.size); // its function is not also further up
		const active = new Int32Array(functions.length);
		let current = 0, next = 1;
		for (const step of nodes) {
			for (let left = step; left < 0; left++) {
				active[this.fn[current]]--;
				this.end[current] = next;
				current = this.parent[current];
			}
			if (step >= 0) {
				this.fn[next] = step;
				this.parent[next] = current;
				this.isOutermost[next] = Number(active[step]++ === 0);
				current = next++;
			}
		}
	}

	/**
	 * The nodes of these functions that lie inside no other of them.
	 * @param {(fn: number) => boolean} isWanted
	 */
	outermost(isWanted) {
		const nodes = [];
		for (let node = 1; node < this.size; node = isWanted(this.fn[node]) ? this.end[node] : node + 1)
			if (isWanted(this.fn[node]))
				nodes.push(node);
		return nodes;
	}

	/**
	 * Marks each node whose stack holds one of these functions.
	 * @param {boolean[]} isWanted
	 */
	stacksWith(isWanted) {
		const marks = new Uint8Array(this.size);
		for (const node of this.outermost(fn => isWanted[fn]))
			marks.fill(1, node, this.end[node]);
		return marks;
	}
}

export class Weights {
	/**
	 * @param {CallTree} tree
	 * @param {Float64Array} self  by node
	 */
	constructor(tree, self) {
		this.self = self;
		this.total = self.slice();
		this.functionSelf = new Float64Array(tree.functions.length);
		this.functionTotal = new Float64Array(tree.functions.length);
		for (let node = tree.size - 1; node > 0; node--) {
			if (!this.total[node] && !self[node])
				continue;
			this.total[tree.parent[node]] += this.total[node];
			this.functionSelf[tree.fn[node]] += self[node];
			if (tree.isOutermost[node])
				this.functionTotal[tree.fn[node]] += this.total[node];
		}
		this.sum = this.total[0];
	}
}
