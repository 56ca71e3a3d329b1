// Draws Boxes on a canvas that covers only the visible rows, and turns the mouse and keys into boxes.
const ROW_HEIGHT = 20;
const CALLERS_IN_SIGHT = 5;
const NARROWEST = 1; // pixels; siblings below it are drawn as one
const LAYOUT_BUDGET = 400000; // how many members to merge ahead of the scrolling

class Graph {
	// `delegate` has nameOf(box), paintOf(box), onHover(box, event) and onSelect(box).
	constructor(scroller, delegate) {
		Object.assign(this, {scroller, delegate, boxes: null, rows: [], hovered: null, selected: null});
		this.extent = scroller.firstElementChild;
		this.canvas = scroller.querySelector("canvas");
		new ResizeObserver(() => this.boxes && this.layOut()).observe(scroller);
		scroller.addEventListener("scroll", () => this.extend());
		scroller.addEventListener("keydown", event => this.onKey(event));
		this.canvas.addEventListener("mousemove", event => this.hover(this.boxAt(event), event));
		this.canvas.addEventListener("mouseleave", () => this.hover(null));
		this.canvas.addEventListener("click", event => this.zoomTo(this.boxAt(event)));
	}

	// Keeps the zoom where the new boxes have the same path.
	show(boxes) {
		const path = [];
		if (this.boxes?.isInverted === boxes.isInverted && this.boxes.root.fn === boxes.root.fn)
			for (let box = this.zoomed; box.parent; box = box.parent)
				path.push(box.fn);
		Object.assign(this, {boxes, zoomed: boxes.root, selected: null});
		for (const fn of path.reverse()) {
			const child = boxes.childrenOf(this.zoomed).find(box => box.fn === fn && box.total > 0);
			if (!child)
				break;
			this.zoomed = child;
		}
		this.hover(null);
		this.layOut();
		this.scrollToZoom();
	}

	// Makes room for what lies below the zoomed box, and keeps a few callers in sight.
	scrollToZoom() {
		this.scroller.scrollTop = (this.zoomed.depth - CALLERS_IN_SIGHT) * ROW_HEIGHT;
	}

	get isZoomed() {
		return Boolean(this.zoomed?.parent);
	}

	zoomTo(box) {
		if (!box)
			return;
		this.zoomed = box;
		this.layOut();
		this.scrollToZoom();
		this.select(box);
	}

	select(box) {
		this.selected = box;
		this.reveal(box);
		this.extend();
		this.delegate.onSelect(box);
	}

	reveal(box) {
		const {scrollTop, clientHeight} = this.scroller, top = box.depth * ROW_HEIGHT;
		this.scroller.scrollTop = Math.min(Math.max(scrollTop, top + 2 * ROW_HEIGHT - clientHeight), top);
	}

	hover(box, event) {
		this.delegate.onHover(box, event);
		this.canvas.style.cursor = box ? "pointer" : "";
		if (box !== this.hovered) {
			this.hovered = box;
			this.repaint();
		}
	}

	boxAt({offsetX, offsetY}) {
		const row = this.rows[Math.floor((offsetY + this.scroller.scrollTop) / ROW_HEIGHT)];
		return row?.find(cell => offsetX >= cell.x && offsetX < cell.x + cell.width)?.box ?? null;
	}

	onKey(event) {
		const box = this.selected ?? this.zoomed;
		const neighbours = (this.rows[box.depth] ?? []).map(cell => cell.box).filter(Boolean);
		const targets = {
			ArrowUp: () => box.parent,
			ArrowDown: () => this.rows[box.depth + 1]?.find(cell => cell.box?.parent === box)?.box,
			ArrowLeft: () => neighbours[neighbours.indexOf(box) - 1],
			ArrowRight: () => neighbours[neighbours.indexOf(box) + 1],
		};
		if (event.key === "Enter")
			this.zoomTo(box);
		else if (event.key in targets && !event.altKey)
			this.select(targets[event.key]() ?? box);
		else
			return;
		event.preventDefault();
	}

	layOut() {
		this.width = this.scroller.clientWidth;
		this.rows = [];
		for (let box = this.zoomed; box && this.zoomed.total > 0; box = box.parent)
			this.rows.push([{box, x: 0, width: this.width}]);
		this.rows.reverse();
		this.extend();
	}

	rowBelow(row) {
		const scale = this.width / this.zoomed.total, cells = [];
		for (const {box} of row) {
			const children = box ? this.boxes.childrenOf(box) : [];
			for (const child of children) {
				const x = (child.start - this.zoomed.start) * scale, last = children.at(-1);
				if (child.total * scale < NARROWEST) {
					const width = (last.start + last.total - child.start) * scale;
					if (width >= NARROWEST)
						cells.push({box: null, x, width});
					break;
				}
				cells.push({box: child, x, width: child.total * scale});
			}
		}
		return cells;
	}

	// Lays out the rows that are in sight, and those below while that is cheap.
	extend() {
		const needed = (this.scroller.scrollTop + this.scroller.clientHeight) / ROW_HEIGHT + 8;
		let work = 0;
		while (this.rows.at(-1)?.length && (this.rows.length < needed || work < LAYOUT_BUDGET)) {
			for (const {box} of this.rows.at(-1))
				work += box ? box.members.length / 2 : 0;
			this.rows.push(this.rowBelow(this.rows.at(-1)));
		}
		this.extent.style.height = `${Math.max(this.rows.length * ROW_HEIGHT, this.scroller.clientHeight)}px`;
		this.repaint();
	}

	repaint() {
		this.pendingFrame ||= requestAnimationFrame(() => {
			this.pendingFrame = 0;
			this.paint();
		});
	}

	paint() {
		const {canvas, scroller: {scrollTop, clientHeight}} = this, ratio = window.devicePixelRatio;
		canvas.width = Math.round(this.width * ratio);
		canvas.height = Math.round(clientHeight * ratio);
		canvas.style.width = `${this.width}px`;
		canvas.style.height = `${clientHeight}px`;
		const context = canvas.getContext("2d"), style = getComputedStyle(canvas);
		context.scale(ratio, ratio);
		context.font = `11.5px ${style.getPropertyValue("--code")}`;
		context.textBaseline = "middle";
		context.strokeStyle = style.color;
		context.lineWidth = 1.5;
		this.characterWidth = context.measureText("m").width;
		const first = Math.max(Math.floor(scrollTop / ROW_HEIGHT), 0);
		this.rows.slice(first, first + clientHeight / ROW_HEIGHT + 2).forEach((row, i) => {
			for (const cell of row)
				this.paintCell(context, cell, Math.round((first + i) * ROW_HEIGHT - scrollTop));
		});
		if (!this.rows.length) {
			context.fillStyle = style.color;
			context.fillText("There are no samples here.", 0, ROW_HEIGHT);
		}
	}

	paintCell(context, {box, x, width}, y) {
		const {fill, ink, underline} = this.delegate.paintOf(box), height = ROW_HEIGHT - 1;
		const drawn = width - Math.min(width / 4, 1);
		context.fillStyle = fill;
		context.beginPath();
		if (width > 8 && context.roundRect)
			context.roundRect(x, y, drawn, height, 2.5);
		else
			context.rect(x, y, drawn, height);
		context.globalAlpha = box?.depth < this.zoomed.depth ? 0.66 : 1;
		context.fill();
		context.globalAlpha = 1;
		if (!box)
			return;
		if (underline) {
			context.fillStyle = underline.fill;
			context.fillRect(x, y + height - 2, drawn * underline.share, 2);
		}
		if (box === this.hovered || box === this.selected)
			context.strokeRect(x + 0.75, y + 0.75, Math.max(drawn - 1.5, 0), height - 1.5);
		const label = fitName(this.delegate.nameOf(box), Math.floor((width - 8) / this.characterWidth));
		if (label) {
			context.fillStyle = ink;
			context.fillText(label, x + 4, y + height / 2 + 0.5, width - 7);
		}
	}
}

