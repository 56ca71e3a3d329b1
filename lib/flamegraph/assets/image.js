// Zoom and search for the SVG. Each box has data-at="START WIDTH DEPTH FUNCTION", with fractions of the whole.
import {Address} from "./address.js";
import {NONE, columnOf, sumOf} from "./data.js";
import {byId, element} from "./dom.js";
import {formatShare} from "./format.js";
import {fitName} from "./names.js";
import {searchFor} from "./search.js";
import {CallTree} from "./tree.js";
import {Watch} from "./watch.js";
/** @import {RowData, TreeData} from "./data.js" */

const MARGIN = 12, CHARACTER_WIDTH = 7, ROW_HEIGHT = 18, DETAILS_HEIGHT = 26;
const svg = document.documentElement;

/** @type {TreeData & RowData} */
const data = JSON.parse([...document.querySelectorAll("metadata")].map(piece => piece.textContent).join(""));
const tree = new CallTree(data);

// They come depth first. A differential graph has a second root, for the code that is gone.
const boxes = [...byId("boxes").children].map((group, index) => {
	const [start, width, depth, fn] = (group.getAttribute("data-at") ?? "").split(" ").map(Number);
	const [title, rect, text] = group.children, [name, facts] = (title.textContent ?? "").split("\n");
	return {group, rect, text, name, facts, start, width, depth, fn, index, labels: tree.functions[fn]?.labels ?? [name]};
});
/** @typedef {typeof boxes[number]} ImageBox */

/** @type {(target: Element, attributes: Record<string, string | number>) => void} */
function setAttributes(target, attributes) {
	for (const [name, value] of Object.entries(attributes))
		target.setAttribute(name, `${value}`);
}

/** HTML wraps its text and has controls, which SVG does not. @param {HTMLElement} content */
function addHolder(content) {
	const holder = svg.appendChild(document.createElementNS(svg.namespaceURI, "foreignObject"));
	holder.append(content);
	return holder;
}

const address = new Address({zoom: "", search: ""}, show), zoomWatch = new Watch(), searchWatch = new Watch();
const matched = element("output", {id: "matched"}), remark = element("span", {className: "quiet"});
const search = element("input", {id: "search", type: "search", placeholder: "Search  ( / )"});
const reset = element("button", {id: "reset"}, "Reset zoom");
const [heading, ...notes] = [...byId("about").children].map(part =>
	element("p", {className: part.getAttribute("class") ?? ""}, part.textContent ?? ""));
const head = element("div", {id: "head"}, heading, element("div", {id: "controls"}, matched, remark, search, reset), ...notes);
const details = element("output", {id: "details"});
const headHolder = addHolder(head), detailsHolder = addHolder(details);
/** @type {ImageBox | undefined} Where the keys are. */
let cursor;

function zoomedBox() {
	return address.state.zoom ? boxes[Number(address.state.zoom)] : undefined;
}

function place() {
	const zoomed = zoomedBox(), {start, width: share, depth} = zoomed ?? {start: 0, width: 1, depth: 0};
	const room = svg.getBoundingClientRect().width - 2 * MARGIN, middle = start + share / 2;
	let deepest = 0;
	for (const box of boxes) {
		const distance = Math.abs(middle - box.start - box.width / 2);
		const isAncestor = box.depth < depth && distance < box.width / 2;
		const isInside = box.depth >= depth && distance < share / 2;
		box.group.classList.toggle("ancestor", isAncestor);
		box.group.classList.toggle("hidden", !isAncestor && !isInside);
		if (!isAncestor && !isInside)
			continue;
		const x = MARGIN + (isAncestor ? 0 : room * (box.start - start) / share);
		const width = isAncestor ? room : room * box.width / share;
		setAttributes(box.rect, {x, width: width - Math.min(width / 4, 0.7)});
		setAttributes(box.text, {x: x + 4});
		box.text.textContent = fitName(box.labels, Math.floor((width - 6) / CHARACTER_WIDTH));
		deepest = Math.max(deepest, box.depth);
	}
	reset.disabled = !zoomed;
	const top = head.offsetHeight;
	setAttributes(headHolder, {height: top});
	setAttributes(byId("boxes"), {transform: `translate(0 ${top})`});
	setAttributes(svg, {height: Math.max(top + (deepest + 1) * ROW_HEIGHT + DETAILS_HEIGHT + MARGIN, innerHeight)});
}

// The share comes from the whole tree, so the branches that are not drawn count too.
function highlight() {
	const found = address.state.search ? searchFor(address.state.search, tree.functions) : null;
	for (const {group, fn} of boxes)
		group.classList.toggle("match", fn !== NONE && Boolean(found?.matches[fn]));
	const amounts = columnOf(data, "amount"), nodes = columnOf(data, "node"), isMatch = tree.stacksWith(found?.matches ?? []);
	const sum = sumOf(amounts.filter((_, row) => isMatch[nodes[row]]));
	matched.textContent = found ? `${formatShare(sum, sumOf(amounts))} matched` : "";
	remark.textContent = found?.remark ?? "";
	if (search.value !== address.state.search)
		search.value = address.state.search;
}

function show() {
	if (searchWatch.changed(address.state.search))
		highlight();
	if (zoomWatch.changed(address.state.zoom, innerWidth, innerHeight, head.offsetHeight)) {
		place();
		moveTo(zoomedBox());
	}
}

/** @param {ImageBox | undefined} box */
function describe(box) {
	details.textContent = box ? `${box.facts}: ${box.name}` : "Click a box, or use the arrows and Enter, to zoom.";
	setAttributes(detailsHolder, {y: scrollY + innerHeight - DETAILS_HEIGHT, width: "100%", height: DETAILS_HEIGHT});
}

/** @param {ImageBox | undefined} box */
function moveTo(box) {
	cursor?.group.classList.remove("cursor");
	cursor = box;
	cursor?.group.classList.add("cursor");
	const top = cursor?.rect.getBoundingClientRect().top ?? 0, lowest = innerHeight - DETAILS_HEIGHT - 2 * ROW_HEIGHT;
	scrollBy(0, top < 0 ? top - ROW_HEIGHT : Math.max(top - lowest, 0));
	describe(cursor);
}

/** @type {(key: string, from: ImageBox) => ImageBox | undefined} */
function neighbourOf(key, from) {
	const shown = boxes.filter(({group}) => !group.classList.contains("hidden")), at = shown.indexOf(from);
	const before = shown.slice(0, at).reverse(), after = shown.slice(at + 1);
	return {
		ArrowUp: before.find(({depth}) => depth < from.depth),
		ArrowDown: after[0]?.depth > from.depth ? after[0] : undefined,
		ArrowLeft: before.find(({depth}) => depth === from.depth),
		ArrowRight: after.find(({depth}) => depth === from.depth),
	}[key];
}

/** The first root stands for the whole image. @param {ImageBox | undefined} box */
function zoomTo(box) {
	if (box)
		address.go({zoom: box.index ? `${box.index}` : ""});
}

/** @param {KeyboardEvent} event */
function onKey(event) {
	const {key, target} = event, from = cursor ?? boxes[0];
	if (event.ctrlKey || event.metaKey || event.altKey || (target === reset && key === "Enter"))
		return;
	if (target === search && key !== "Enter" && key !== "Escape")
		return;
	if (key === "Escape")
		address.go(target !== search && zoomedBox() ? {zoom: ""} : {search: ""});
	else if (key === "/")
		search.select();
	else if (key === "Enter" && target !== search)
		zoomTo(from);
	else if (key.startsWith("Arrow") && from)
		moveTo(neighbourOf(key, from) ?? from);
	else if (key !== "Enter")
		return;
	if (key !== "/" && target instanceof HTMLElement)
		target.blur();
	event.preventDefault();
}

/** @param {Event} event */
function boxAt({target}) {
	return boxes.find(({rect}) => rect === target);
}

svg.addEventListener("click", event => zoomTo(boxAt(event)));
svg.addEventListener("mouseover", event => describe(boxAt(event) ?? cursor));
window.addEventListener("keydown", onKey);
window.addEventListener("scroll", () => describe(cursor));
window.addEventListener("resize", show);
search.oninput = () => address.go({search: search.value}, "typing");
reset.onclick = () => address.go({zoom: ""});
byId("about").remove();
setAttributes(svg, {width: "100%"});
setAttributes(headHolder, {width: "100%", height: 1});
show();
