// The report's state, and the controls that change it.
const byId = id => document.getElementById(id);
const HUE_MATCH = 292, HUE_WORSE = 6, HUE_BETTER = 212;

// What the value buttons offer: `parts` set the widths, and `others` give each box its second weight.
function choicesOf({series, noise}) {
	if (noise)
		return series.map((one, i) => ({label: one.label, parts: [one], others: [series[1 - i]]}));
	const choices = series.map(one => ({label: one.label, parts: [one], others: []}));
	const [cpu, waits] = ["cpu", "off_cpu"].map(name => series.find(one => one.name === name && one.leaves.length));
	if (cpu && waits)
		choices.push({label: "CPU + off-CPU", parts: [cpu, waits], others: [waits]});
	return choices;
}

function sumsByThread(seriesList) {
	const sums = new Map();
	for (const {leaves, scale} of seriesList)
		for (let i = 0; i < leaves.length; i += 3)
			sums.set(leaves[i + 1], (sums.get(leaves[i + 1]) ?? 0) + leaves[i + 2] * scale);
	return sums;
}

class Report {
	constructor(data) {
		Object.assign(this, {data, noise: data.noise, tree: new CallTree(data), choices: choicesOf(data)});
		Object.assign(this, {view: "flame", choice: data.shown, thread: NONE, focus: NONE, selected: NONE, matches: null});
		this.graph = new Graph(byId("graph"), this);
		this.table = new FunctionTable(byId("table"), this);
		document.body.classList.toggle("differential", Boolean(this.noise));
		this.showFacts();
		this.connect();
		this.weigh();
		byId("graph").focus();
	}

	connect() {
		const darkness = matchMedia("(prefers-color-scheme: dark)");
		darkness.onchange = () => this.setTheme(darkness.matches);
		this.isDark = darkness.matches;
		document.documentElement.dataset.theme = this.isDark ? "dark" : "light";
		for (const button of byId("views").children)
			button.onclick = () => this.setView(button.value);
		byId("series").append(...this.choices.map(({label}, i) => element("button", {onclick: () => this.choose(i)}, label)));
		byId("series").hidden = this.choices.length < 2;
		byId("threads").onchange = ({target}) => {
			this.thread = Number(target.value);
			this.weigh();
		};
		byId("search").oninput = () => this.search();
		byId("theme").onclick = () => this.setTheme(!this.isDark);
		byId("reset").onclick = () => this.graph.zoomTo(this.graph.boxes.root);
		byId("focus").onclick = () => this.focusOn(NONE);
		window.addEventListener("keydown", event => this.onKey(event));
	}

	onKey(event) {
		if (event.target === byId("search")) {
			if (event.key === "Enter" || event.key === "Escape")
				(this.view === "table" ? document.querySelector("th button") : byId("graph")).focus();
			if (event.key === "Enter")
				event.preventDefault();
			if (event.key === "Escape")
				this.clearSearch();
			return;
		}
		const action = {
			"1": () => this.setView("flame"),
			"2": () => this.setView("inverted"),
			"3": () => this.setView("table"),
			"/": () => byId("search").select(),
			"?": () => byId("about-button").click(),
			f: () => this.focusOn(this.selected),
			t: () => this.setTheme(!this.isDark),
			v: () => this.choose((this.choice + 1) % this.choices.length),
			...(this.view === "table" && {ArrowDown: () => this.table.step(1), ArrowUp: () => this.table.step(-1)}),
		}[event.key];
		if (event.key === "Escape") {
			this.stepBack();
		} else if (action && !event.ctrlKey && !event.metaKey && !event.altKey && event.target !== byId("threads")) {
			event.preventDefault();
			action();
		}
	}

	stepBack() {
		if (this.graph.isZoomed && this.view !== "table")
			this.graph.zoomTo(this.graph.boxes.root);
		else if (this.focus !== NONE)
			this.focusOn(NONE);
		else
			this.clearSearch();
	}

	// Changes of state

	choose(choice) {
		this.choice = choice;
		this.weigh();
	}

	weigh() {
		const {parts, others} = this.choices[this.choice];
		this.unit = parts[0].unit;
		this.weights = new Weights(this.tree, parts, this.thread);
		this.other = new Weights(this.tree, others, this.thread);
		[this.before, this.after] = this.beforeAndAfter({total: this.weights, other: this.other});
		[...byId("series").children].forEach((button, i) => button.setAttribute("aria-pressed", i === this.choice));
		this.showThreads(parts);
		this.showMatched();
		this.setView(this.view);
	}

	setView(view) {
		const hadFocus = document.activeElement === document.body || document.activeElement.closest("main");
		this.view = view;
		for (const button of byId("views").children)
			button.setAttribute("aria-pressed", button.value === view);
		byId("graph").hidden = view === "table";
		byId("table").hidden = view !== "table";
		this.onHover(null);
		if (view === "table")
			this.table.show();
		else
			this.graph.show(new Boxes(this.tree, this.weights, this.other, view === "inverted", this.focus));
		if (hadFocus)
			byId("graph").focus({preventScroll: true});
		this.showLegend();
		this.selectFunction(this.selected);
	}

	focusOn(fn) {
		this.focus = fn;
		this.setView(this.view === "table" ? "flame" : this.view);
	}

	selectFunction(fn) {
		this.selected = fn;
		byId("side").replaceChildren(...(fn === NONE ? overviewPanel(this) : functionPanel(this, fn)));
		byId("reset").hidden = !this.graph.isZoomed || this.view === "table";
		byId("focus").hidden = this.focus === NONE || this.view === "table";
		byId("focus").textContent = this.nameOf({fn: this.focus});
		if (this.view === "table")
			this.table.mark();
		this.showStatus();
		this.graph.repaint();
	}

	clearSearch() {
		byId("search").value = "";
		this.search();
	}

	search() {
		const query = byId("search").value, matches = matcherOf(query);
		this.matches = query ? this.tree.functions.map(({name}) => matches(name)) : null;
		this.showMatched();
		if (this.view === "table")
			this.table.show();
		this.selectFunction(NONE);
	}

	setTheme(isDark) {
		this.isDark = isDark;
		document.documentElement.dataset.theme = isDark ? "dark" : "light";
		this.setView(this.view);
	}

	// Words and figures

	amount(value) {
		return formatAmount(this.unit, value);
	}

	share(value) {
		return formatShare(value, this.weights.sum);
	}

	beforeAndAfter({total, other}) {
		return this.choice === 0 ? [total, other] : [other, total];
	}

	change(before, after) {
		const isReal = exceedsNoise(this.noise, before, after);
		const className = !isReal ? "quiet" : after > before ? "worse" : "better";
		const text = `${isReal ? "" : "~ "}${after > before ? "+" : ""}${this.amount(after - before)}`;
		return element("span", {className, title: isReal ? "" : "Within sampling noise"}, text);
	}

	figure(box) {
		if (!this.noise) {
			const waited = box.other ? `, ${this.amount(box.other)} of it off the CPU` : "";
			return `${this.amount(box.total)} (${this.share(box.total)})${waited}`;
		}
		const [before, after] = this.beforeAndAfter(box);
		const growth = before ? `${after > before ? "+" : ""}${formatShare(after - before, before)}` : "new";
		const verdict = exceedsNoise(this.noise, before, after) ? growth : "within noise";
		return `${this.amount(before)} → ${this.amount(after)} (${verdict})`;
	}

	nameOf({fn}) {
		return fn === NONE ? "all" : this.tree.functions[fn].name;
	}

	placeOf(fn) {
		const {module, file, line} = this.tree.functions[fn] ?? {};
		return [module, file && line ? `${file}:${line}` : file].filter(Boolean).join(" · ");
	}

	// Those that have any weight, and match the search.
	listedFunctions() {
		const isListed = fn => (this.weights.functionTotal[fn] || this.other.functionTotal[fn]) && (this.matches?.[fn] ?? true);
		return [...this.tree.functions.keys()].filter(isListed);
	}

	// Colors

	// `depth` runs from 0 for the palest to 1 for the strongest.
	shade(hue, depth) {
		if (hue === NONE)
			return this.isDark ? "#8b93a3" : "#e1e4ea";
		const saturation = hue < 60 ? 88 : hue > 195 && hue < 240 ? 72 : 48; // greens and pinks glare sooner
		return this.isDark ? `hsl(${hue} ${0.8 * saturation}% ${72 - 20 * depth}%)` : `hsl(${hue} ${saturation}% ${88 - 22 * depth}%)`;
	}

	colorOf(fn) {
		const hue = this.tree.functions[fn]?.hue ?? NONE, scatter = Math.imul(fn + 1, 0x9e3779b1) >>> 16;
		if (hue === NONE || this.noise)
			return this.shade(NONE);
		return this.shade(hue + scatter % 17 - 7, 0.42 + (scatter >> 8) / 640);
	}

	colorOfChange(box) {
		const [before, after] = this.beforeAndAfter(box);
		if (!exceedsNoise(this.noise, before, after))
			return this.shade(NONE);
		const strength = Math.min(2 * Math.abs(after - before) / Math.max(before, after), 1);
		return this.shade(after > before ? HUE_WORSE : HUE_BETTER, strength);
	}

	get waitColor() {
		return this.isDark ? "#2447a8" : "#2f5fc4";
	}

	paintOf(box) {
		const ink = "#1b1612";
		if (box && (this.matches ? this.matches[box.fn] : box.fn === this.selected && box.fn !== NONE))
			return {fill: this.shade(HUE_MATCH, this.matches ? 1.2 : 0.7), ink};
		if (!box || this.matches)
			return {fill: this.isDark ? "#2b303b" : "#eceef2", ink: this.isDark ? "#98a1b2" : "#626c7f"};
		if (this.noise)
			return {fill: this.colorOfChange(box), ink};
		const underline = box.other && {fill: this.waitColor, share: box.other / box.total};
		return {fill: this.colorOf(box.fn), ink, underline};
	}

	// Parts of the page

	onSelect(box) {
		this.selectFunction(box.fn);
	}

	onHover(box, event) {
		const tooltip = byId("tooltip");
		tooltip.hidden = !box;
		if (!box)
			return;
		const figures = [["Total", this.figure(box)]];
		if (this.view === "flame" && !this.noise)
			figures.push(["Self", this.figure({total: box.self})]);
		tooltip.replaceChildren(element("b", {}, this.nameOf(box).slice(0, 600)), element("p", {}, this.placeOf(box.fn)),
			element("dl", {}, ...definitions(figures)));
		const x = Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 8);
		const fitsBelow = event.clientY + 18 + tooltip.offsetHeight < innerHeight;
		tooltip.style.translate = `${x}px ${event.clientY + (fitsBelow ? 18 : -10 - tooltip.offsetHeight)}px`;
	}

	showStatus() {
		const box = this.graph.selected;
		byId("status").textContent = this.view === "table" ? "Double-click a function to see all its calls merged."
			: box ? `${this.figure(box)}: ${this.nameOf(box)}` : "Click a box to zoom. Press ? for keys.";
	}

	showMatched() {
		const nodes = this.matches ? this.tree.outermost(fn => this.matches[fn]) : [];
		const sum = nodes.reduce((total, node) => total + this.weights.total[node], 0);
		byId("matched").textContent = this.matches ? `${this.share(sum)} matched` : "";
	}

	showThreads(seriesList) {
		const sums = sumsByThread(seriesList), whole = [...sums.values()].reduce((a, b) => a + b, 0);
		const threads = (this.data.threads ?? []).map((label, value) => ({label, value, sum: sums.get(value) ?? 0}))
			.filter(({sum, value}) => sum || value === this.thread).sort((a, b) => b.sum - a.sum);
		const select = byId("threads");
		select.replaceChildren(element("option", {value: NONE}, "All threads"));
		for (const {label, value, sum} of threads)
			select.append(element("option", {value}, `${label}: ${formatShare(sum, whole)}`));
		select.value = this.thread;
		select.hidden = !(this.data.threads?.length > 1);
	}

	showLegend() {
		const modules = new Map();
		this.tree.functions.forEach(({module, hue}, fn) =>
			module && modules.set(module, {hue, sum: (modules.get(module)?.sum ?? 0) + this.weights.functionTotal[fn]}));
		const heaviest = [...modules].filter(([, {sum}]) => sum).sort((a, b) => b[1].sum - a[1].sum).slice(0, 5);
		const entries = this.noise
			? [["grew", this.shade(HUE_WORSE, 0.7)], ["shrank", this.shade(HUE_BETTER, 0.7)], ["~ within noise", this.shade(NONE)]]
			: heaviest.map(([name, {hue}]) => [name, this.shade(hue, 0.7)]);
		if (!this.noise && this.other.sum)
			entries.unshift(["off the CPU", this.waitColor]);
		byId("legend").replaceChildren(...entries.map(([label, color]) => element("span", {}, dot(color), label)));
	}

	showFacts() {
		const {series, durationNs, startMs, lost, notes, metadata = []} = this.data;
		const facts = series.map(one =>
			[one.label, formatAmount(one.unit, [...sumsByThread([one]).values()].reduce((a, b) => a + b, 0))]);
		if (durationNs)
			facts.push(["Duration", formatAmount("nanoseconds", durationNs)]);
		if (lost)
			facts.push(["Lost samples", formatAmount("count", lost)]);
		byId("facts").append(...facts.map(([label, value]) => element("span", {}, `${label} `, element("b", {}, value))));
		if (startMs)
			facts.push(["Recorded", new Date(startMs).toLocaleString()]);
		byId("metadata").append(...definitions([...facts, ...metadata]));
		byId("notes").append(...notes.map(note => element("li", {}, note)));
	}
}

new Report(JSON.parse(byId("data").textContent));
