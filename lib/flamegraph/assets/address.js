// Keeps a state in the URL after the #, so that Back undoes a step, and a reload or a link shows the same.

/** @template {Record<string, string>} State */
export class Address {
	/**
	 * @param {State} blank  what the URL leaves out
	 * @param {() => void} onChange
	 */
	constructor(blank, onChange) {
		this.blank = blank;
		this.onChange = onChange;
		this.state = this.read();
		this.gesture = "";
		window.addEventListener("popstate", () => {
			this.state = this.read();
			this.gesture = "";
			onChange();
		});
	}

	read() {
		const given = new URLSearchParams(location.hash.slice(1));
		const entries = Object.entries(this.blank).map(([key, value]) => [key, given.get(key) ?? value]);
		return /** @type {State} */ (Object.fromEntries(entries));
	}

	/**
	 * @param {Partial<State>} changes
	 * @param {string} [gesture]  changes of one gesture that follow each other, as in typing, make one step
	 */
	go(changes, gesture = "") {
		if (Object.entries(changes).every(([key, value]) => this.state[key] === value))
			return;
		this.state = {...this.state, ...changes};
		const query = new URLSearchParams(Object.entries(this.state).filter(([key, value]) => value !== this.blank[key]));
		try {
			const url = `${location.href.split("#")[0]}#${query}`;
			history[gesture && gesture === this.gesture ? "replaceState" : "pushState"](null, "", url);
		} catch {
			// A sandboxed frame has no history, and browsers refuse very quick changes. The page still works.
		}
		this.gesture = gesture;
		this.onChange();
	}
}
