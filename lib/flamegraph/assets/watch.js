// Lets each part of the page do its work only when something that it depends on has changed.
export class Watch {
	/** @type {unknown[] | null} */
	last = null;

	/** @param {unknown[]} values */
	changed(...values) {
		const {last} = this;
		this.last = values;
		return !last || values.some((value, i) => value !== last[i]);
	}
}
