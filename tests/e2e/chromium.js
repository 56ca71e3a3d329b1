// Usage: node chromium.js PLAYWRIGHT CHROMIUM
// Reads lines of ["mouse.click", 10, 20], calls that on a page, and answers each with a line of JSON.
const readline = require("readline");

// Notes what the latest frame of a canvas says, and where.
function watchCanvas() {
	const {fillText, scale} = CanvasRenderingContext2D.prototype;
	CanvasRenderingContext2D.prototype.scale = function (...values) {
		window.painted = [];
		scale.apply(this, values);
	};
	CanvasRenderingContext2D.prototype.fillText = function (text, x, y, width) {
		const {left, top} = this.canvas.getBoundingClientRect();
		window.painted.push({text, x: left + x, y: top + y, width});
		fillText.call(this, text, x, y, width);
	};
}

async function main() {
	const browser = await require(process.argv[2]).chromium.launch({
		executablePath: process.argv[3],
		args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update",
			"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"],
	});
	const page = await browser.newPage({viewport: {width: 1280, height: 720}});
	page.setDefaultTimeout(120000);
	const faults = [];
	page.on("console", message => faults.push(`console: ${message.text()}`));
	page.on("pageerror", error => faults.push(`error: ${error.stack}`));
	page.on("request", request => request.isNavigationRequest() || faults.push(`request: ${request.url()}`));
	await page.addInitScript(watchCanvas);
	for await (const line of readline.createInterface({input: process.stdin})) {
		const [path, ...values] = JSON.parse(line), names = path.split("."), method = names.pop();
		const result = await names.reduce((owner, name) => owner[name], page)[method](...values)
			.catch(error => faults.push(error.message));
		console.log(JSON.stringify({result: method === "goto" ? null : result ?? null, faults: faults.splice(0)}));
	}
	await browser.close();
}

main();
