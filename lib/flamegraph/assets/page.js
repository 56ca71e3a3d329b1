// Puts the page together, and has the keys that work everywhere.
import {Choosers} from "./choosers.js";
import {NONE} from "./data.js";
import {byId} from "./dom.js";
import {Graph} from "./graph.js";
import {Header} from "./header.js";
import {NO_FILTER, Report} from "./report.js";
import {SidePanel} from "./side.js";
import {SourceView} from "./source.js";
import {FunctionTable} from "./table.js";
import {Timeline} from "./timeline.js";
import {Toolbar} from "./toolbar.js";

class Page {
	about = /** @type {HTMLDialogElement} */ (byId("about"));
	report = new Report(JSON.parse(byId("data").textContent ?? ""), () => this.show());
	parts = [Header, Toolbar, Choosers, Timeline, SidePanel, Graph, FunctionTable, SourceView].map(Part => new Part(this.report));

	constructor() {
		const darkness = matchMedia("(prefers-color-scheme: dark)");
		darkness.onchange = () => this.setTheme(darkness.matches);
		byId("theme").onclick = () => this.setTheme(!this.report.isDark);
		byId("about-button").onclick = () => this.about.showModal();
		this.about.onclick = ({target}) => target === this.about && this.about.close(); // its backdrop
		window.addEventListener("keydown", event => this.onKey(event));
		document.body.classList.toggle("differential", Boolean(this.report.data.comparison));
		this.setTheme(darkness.matches);
	}

	/** @param {boolean} isDark */
	setTheme(isDark) {
		this.report.isDark = isDark;
		document.documentElement.dataset.theme = isDark ? "dark" : "light";
		this.show();
	}

	// The element that has the keyboard may be replaced or hidden. Its successor then gets it.
	show() {
		const active = document.activeElement ?? document.body, wasInSide = byId("side").contains(active);
		for (const part of this.parts)
			part.show();
		if (active !== document.body && active.getClientRects().length)
			return;
		const twin = active.isConnected ? null : document.getElementById(active.id);
		(twin ?? (wasInSide ? byId("side") : this.viewElement)).focus({preventScroll: true});
	}

	get viewElement() {
		return byId(this.report.showsGraph ? "graph" : this.report.view);
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const {report} = this, {key, target} = event;
		if (this.about.open || event.ctrlKey || event.metaKey || event.altKey || event.isComposing)
			return;
		const leaveSearch = () => this.viewElement.focus();
		const nextValue = report.choices[(report.choices.indexOf(report.choice) + 1) % report.choices.length].name;
		/** @type {Record<string, () => void>} */
		const actions = target === byId("search") ? {
			Enter: leaveSearch,
			Escape: () => {
				report.go({search: ""});
				leaveSearch();
			},
		} : {
			...Object.fromEntries(report.views.map((view, i) => [i + 1, () => {
				report.go({view});
				this.viewElement.focus();
			}])),
			"/": () => /** @type {HTMLInputElement} */ (byId("search")).select(),
			"?": () => this.about.showModal(),
			f: () => report.focusOn(report.selected),
			t: () => this.setTheme(!report.isDark),
			v: () => report.go({value: nextValue}),
			Escape: () => target === byId("strip") && report.range ? report.go({range: ""}) : this.stepBack(),
		};
		if (key in actions && !(target instanceof HTMLSelectElement)) {
			event.preventDefault();
			actions[key]();
		}
	}

	stepBack() {
		const {report} = this;
		if (report.showsGraph && report.state[report.zoomKey])
			report.go({[report.zoomKey]: ""});
		else if (report.showsGraph && report.focus !== NONE)
			report.focusOn(NONE);
		else if (report.search)
			report.go({search: ""});
		else if (report.selected !== NONE)
			report.select(NONE);
		else
			report.go(NO_FILTER);
	}
}

new Page();
