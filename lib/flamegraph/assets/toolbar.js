// The buttons for views and values, the search, and the ways back from a zoom or a focus.
import {NONE, sumOf} from "./data.js";
import {byId, element} from "./dom.js";
import {fitName} from "./names.js";
import {Watch} from "./watch.js";
import {shareText} from "./words.js";
/** @import {Report} from "./report.js" */

const FOCUS_COLUMNS = 30;

export class Toolbar {
	search = /** @type {HTMLInputElement} */ (byId("search"));
	watch = new Watch();

	/** @param {Report} report */
	constructor(report) {
		this.report = report;
		for (const button of byId("views").querySelectorAll("button")) {
			button.onclick = () => report.go({view: button.value});
			button.hidden = !report.views.includes(button.value);
		}
		byId("series").append(...report.choices.map(({name, label}) =>
			element("button", {value: name, onclick: () => report.go({value: name})}, label)));
		byId("series").hidden = report.choices.length < 2;
		this.search.oninput = () => report.go({search: this.search.value, selected: ""}, "typing");
		byId("reset").onclick = () => report.go({[report.zoomKey]: ""});
		byId("focus").onclick = () => report.focusOn(NONE);
	}

	show() {
		const {report} = this, {state, search, tree, focus} = report;
		for (const [id, value] of [["views", report.view], ["series", report.choice.name]])
			for (const button of byId(id).querySelectorAll("button"))
				button.setAttribute("aria-pressed", `${button.value === value}`);
		byId("reset").hidden = !report.showsGraph || !state[report.zoomKey];
		byId("focus").hidden = !report.showsGraph || focus === NONE;
		byId("focus").textContent = focus === NONE ? "" : fitName(tree.functions[focus].forms, FOCUS_COLUMNS);
		if (this.search.value !== state.search)
			this.search.value = state.search;
		if (this.watch.changed(search, report.weights)) {
			const sum = search ? sumOf(tree.outermost(fn => search.matches[fn]).map(node => report.weights.total[node])) : 0;
			byId("matched").textContent = search ? `${shareText(report, sum)} matched` : "";
			byId("search-remark").textContent = search?.remark ?? "";
		}
	}
}
