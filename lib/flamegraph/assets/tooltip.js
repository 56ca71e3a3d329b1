// What the pointer rests on.
import {byId, definitions, element} from "./dom.js";
import {figureRows, nameOf, placeOf} from "./words.js";
/** @import {Box} from "./boxes.js" */
/** @import {Report} from "./report.js" */

export function hideTooltip() {
	byId("tooltip").hidden = true;
}

/** @type {(report: Report, box: Box, event: MouseEvent) => void} */
export function showTooltip(report, box, {clientX, clientY}) {
	const tooltip = byId("tooltip");
	const self = report.view === "flame" && !report.comparison ? {total: box.self, other: 0} : null;
	tooltip.replaceChildren(element("b", {}, nameOf(report, box).slice(0, 600)),
		element("p", {}, box.group ? "Each is too thin to draw. Click to see them." : placeOf(report, box.fn)),
		element("dl", {}, ...definitions(figureRows(report, box, self))));
	tooltip.hidden = false;
	const x = Math.max(Math.min(clientX + 12, innerWidth - tooltip.offsetWidth - 8), 0);
	const fitsBelow = clientY + 18 + tooltip.offsetHeight < innerHeight;
	tooltip.style.translate = `${x}px ${clientY + (fitsBelow ? 18 : -10 - tooltip.offsetHeight)}px`;
}
