// Makes elements. Names reach the page only through append(), as text.

/** @param {string} id */
export function byId(id) {
	return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties, ...children) {
	const made = Object.assign(document.createElementNS("http://www.w3.org/1999/xhtml", tag), properties);
	made.append(...children);
	return /** @type {HTMLElementTagNameMap[Tag]} */ (made);
}

/** @param {string} color */
export function dot(color) {
	const made = element("i", {className: "dot"});
	made.style.background = color;
	return made;
}

/** @type {(made: HTMLElement, share: number) => HTMLElement} */
export function withBar(made, share) {
	made.classList.add("bar");
	made.style.setProperty("--share", `${Math.min(100 * Math.abs(share) || 0, 100)}%`);
	return made;
}

/** @param {string[][]} pairs */
export function definitions(pairs) {
	return pairs.flatMap(([term, value]) => [element("dt", {}, term), element("dd", {}, value)]);
}

/**
 * Clears the canvas, and makes it sharp at this size.
 * @type {(canvas: HTMLCanvasElement, width: number, height: number) => CanvasRenderingContext2D}
 */
export function freshContext(canvas, width, height) {
	canvas.width = Math.round(width * devicePixelRatio);
	canvas.height = Math.round(height * devicePixelRatio);
	canvas.style.width = `${width}px`;
	canvas.style.height = `${height}px`;
	const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
	context.scale(devicePixelRatio, devicePixelRatio);
	return context;
}
