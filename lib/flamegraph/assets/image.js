// Zoom and search for the SVG. Each box has data-at="START WIDTH DEPTH", as fractions of the whole.
const MARGIN = 12, CHARACTER_WIDTH = 7, SLACK = 3e-9;
const svg = document.documentElement;
const details = document.getElementById("details");
const boxes = new Map([...document.getElementById("boxes").children].map(group => {
	const [start, width, depth] = group.dataset.at.split(" ").map(Number);
	const [title, rect, text] = group.children;
	const [name, facts] = title.textContent.split("\n");
	return [group, {group, rect, text, name, facts, start, width, depth}];
}));
const whole = boxes.values().next().value;
let zoomed = whole;

function addControl(parent, tag, properties) {
	const control = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
	return parent.appendChild(Object.assign(control, properties));
}

const holder = svg.appendChild(document.createElementNS(svg.namespaceURI, "foreignObject"));
const controls = addControl(holder, "div", {id: "controls"});
const matched = addControl(controls, "span", {id: "matched"});
const search = addControl(controls, "input", {id: "search", type: "search", placeholder: "Search  ( / )"});
const reset = addControl(controls, "button", {id: "reset", textContent: "Reset zoom"});

function zoom(target) {
	zoomed = target;
	reset.disabled = target === whole;
	const room = window.innerWidth - 2 * MARGIN - 16;
	for (const [name, value] of Object.entries({x: room + MARGIN - 440, y: 9, width: 440, height: 34}))
		holder.setAttribute(name, value);
	for (const box of boxes.values()) {
		const middle = box.start + box.width / 2, targetMiddle = target.start + target.width / 2;
		const isAncestor = box.depth < target.depth && Math.abs(targetMiddle - middle) < box.width / 2;
		const isInside = box.depth >= target.depth && Math.abs(targetMiddle - middle) < target.width / 2;
		box.group.classList.toggle("ancestor", isAncestor);
		box.group.classList.toggle("hidden", !isAncestor && !isInside);
		if (!isAncestor && !isInside)
			continue;
		const x = MARGIN + (isAncestor ? 0 : room * (box.start - target.start) / target.width);
		const width = isAncestor ? room : room * box.width / target.width;
		box.rect.setAttribute("x", x);
		box.rect.setAttribute("width", width - Math.min(width / 4, 0.7));
		box.text.setAttribute("x", x + 4);
		box.text.textContent = fitName(box.name, Math.floor((width - 6) / CHARACTER_WIDTH));
	}
}

function highlight() {
	const matches = matcherOf(search.value);
	let share = 0, countedUntil = 0;
	for (const box of boxes.values()) {
		const isMatch = search.value !== "" && box !== whole && matches(box.name);
		box.group.classList.toggle("match", isMatch);
		// Boxes come depth first, so one that starts inside the last match is its descendant.
		if (isMatch && box.start + SLACK >= countedUntil) {
			share += box.width;
			countedUntil = box.start + box.width;
		}
	}
	matched.textContent = search.value && `${(100 * share).toFixed(1)}% matched`;
}

svg.addEventListener("click", event => boxes.has(event.target.parentNode) && zoom(boxes.get(event.target.parentNode)));
svg.addEventListener("mouseover", event => {
	const box = boxes.get(event.target.parentNode);
	details.textContent = box ? `${box.facts}: ${box.name}` : "";
});
window.addEventListener("keydown", event => {
	if (event.key === "/" && event.target !== search) {
		event.preventDefault();
		search.focus();
	} else if (event.key === "Escape" && event.target !== search) {
		zoom(whole);
	}
});
window.addEventListener("resize", () => zoom(zoomed));
search.addEventListener("input", highlight);
reset.addEventListener("click", () => zoom(whole));
svg.setAttribute("width", "100%");
zoom(whole);
