// The function table and the side panel. Names reach the page only through append(), as text.
const PAGE_OF_ROWS = 150;

function element(tag, properties, ...children) {
	const made = Object.assign(document.createElement(tag), properties);
	made.append(...children);
	return made;
}

function dot(color) {
	const made = element("i", {className: "dot"});
	made.style.background = color;
	return made;
}

function withBar(made, share) {
	made.classList.add("bar");
	made.style.setProperty("--share", `${Math.min(100 * Math.abs(share) || 0, 100)}%`);
	return made;
}

function definitions(pairs) {
	return pairs.flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]);
}

// Rows are made as they are scrolled to. A column has a title, a kind, key(fn) to sort by and cell(fn).
class FunctionTable {
	constructor(scroller, report) {
		Object.assign(this, {scroller, report, body: scroller.querySelector("tbody"), order: null});
		scroller.addEventListener("scroll", () => {
			if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight)
				this.addRows();
		});
	}

	columns() {
		const report = this.report, {functions} = report.tree;
		const number = (title, key, text, whole) => ({title, kind: "number", key, cell: fn =>
			withBar(element("td", {}, text(key(fn), fn)), whole ? key(fn) / whole : 0)});
		const amounts = (title, values) => number(title, fn => values[fn], value => report.amount(value));
		const shares = (title, values) =>
			number(title, fn => values[fn], value => report.share(value), report.weights.sum);
		const changes = (title, column) => {
			const before = report.before[column], after = report.after[column];
			return number(title, fn => after[fn] - before[fn], (_, fn) => report.change(before[fn], after[fn]));
		};
		const text = (title, kind, key, ...leads) => ({title, kind, key, cell: fn =>
			element("td", {title: key(fn)}, ...leads.map(lead => lead(fn)), key(fn))});
		const {functionSelf, functionTotal} = report.weights;
		return [
			...(report.noise
				? [changes("Self change", "functionSelf"), amounts("Self before", report.before.functionSelf),
					amounts("Self after", report.after.functionSelf), changes("Total change", "functionTotal")]
				: [amounts("Self", functionSelf), shares("Self %", functionSelf),
					amounts("Total", functionTotal), shares("Total %", functionTotal)]),
			text("Function", "name", fn => functions[fn].name, fn => dot(report.colorOf(fn))),
			text("Module", "place", fn => functions[fn].module),
			text("File", "place", fn => functions[fn].file.replace(/.*[/\\]/, "")),
		];
	}

	show() {
		this.shownColumns = this.columns();
		this.order ??= {column: 0, sign: -1};
		const {column, sign} = this.order;
		const keys = this.report.tree.functions.map((_, fn) => this.shownColumns[column].key(fn));
		this.functions = this.report.listedFunctions();
		this.functions.sort((a, b) => sign * (keys[a] < keys[b] ? -1 : keys[a] > keys[b] ? 1 : 0));
		this.scroller.querySelector("thead tr").replaceChildren(...this.shownColumns.map(({title, kind}, i) => {
			const button = element("button", {onclick: () => this.sortBy(i)}, title);
			const heading = element("th", {className: kind, scope: "col"}, button);
			if (i === column)
				heading.setAttribute("aria-sort", sign < 0 ? "descending" : "ascending");
			return heading;
		}));
		this.body.replaceChildren();
		this.scroller.scrollTop = 0;
		this.addRows();
	}

	sortBy(column) {
		const first = this.shownColumns[column].kind === "number" ? -1 : 1;
		this.order = {column, sign: column === this.order.column ? -this.order.sign : first};
		this.show();
		this.scroller.querySelectorAll("th button")[column].focus();
	}

	addRows() {
		const count = this.body.rows.length;
		for (const fn of this.functions.slice(count, count + PAGE_OF_ROWS)) {
			const cells = this.shownColumns.map(({kind, cell}) => {
				const made = cell(fn);
				made.classList.add(kind);
				return made;
			});
			const onclick = () => this.report.selectFunction(fn), ondblclick = () => this.report.focusOn(fn);
			this.body.append(element("tr", {onclick, ondblclick}, ...cells));
		}
		this.mark();
	}

	mark() {
		this.body.querySelector("[aria-selected]")?.removeAttribute("aria-selected");
		const row = this.body.rows[this.functions.indexOf(this.report.selected)];
		row?.setAttribute("aria-selected", "true");
		return row;
	}

	step(rows) {
		const fn = this.functions[Math.max(this.functions.indexOf(this.report.selected) + rows, 0)];
		if (fn !== undefined)
			this.report.selectFunction(fn);
		this.mark()?.scrollIntoView({block: "nearest"});
	}
}

// Entries have the shape of boxes: {fn, total, other}.
function functionList(report, title, entries, limit) {
	const size = ({total, other}) => Math.abs(report.noise ? total - other : total);
	const shown = entries.filter(size).sort((a, b) => size(b) - size(a)).slice(0, limit);
	const buttons = shown.map(entry => {
		const {name} = report.tree.functions[entry.fn];
		const figure = report.noise ? report.change(...report.beforeAndAfter(entry)) : report.share(entry.total);
		const button = element("button", {className: "entry", title: name, onclick: () => report.selectFunction(entry.fn)},
			dot(report.colorOf(entry.fn)), element("span", {}, fitName(name, 28)), element("data", {}, figure));
		return withBar(button, size(entry) / size(shown[0]));
	});
	return shown.length ? [element("h2", {}, title), ...buttons] : [];
}

function overviewPanel(report) {
	const column = report.matches ? "functionTotal" : "functionSelf";
	const entries = report.listedFunctions().map(fn =>
		({fn, total: report.weights[column][fn], other: report.other[column][fn]}));
	const title = report.matches ? "Matches, by total" : report.noise ? "Largest changes in self" : "Top functions, by self";
	return functionList(report, title, entries, 40);
}

function functionPanel(report, fn) {
	const {tree, weights, other} = report;
	const neighbours = isInverted => {
		const boxes = new Boxes(tree, weights, other, isInverted, fn);
		return boxes.childrenOf(boxes.root);
	};
	const figure = column => report.figure({total: weights[column][fn], other: other[column][fn]});
	return [
		element("h3", {}, tree.functions[fn].name),
		element("p", {}, report.placeOf(fn)),
		element("dl", {}, ...definitions([["Self", figure("functionSelf")], ["Total", figure("functionTotal")]])),
		element("button", {className: "chip", title: "Merge all its calls (f)", onclick: () => report.focusOn(fn)}, "Focus"),
		element("button", {className: "chip", onclick: () => report.selectFunction(NONE)}, "Close"),
		...functionList(report, "Called by", neighbours(true), 10),
		...functionList(report, "Calls", neighbours(false), 20),
	];
}

