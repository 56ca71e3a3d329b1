// Usage: node browser.js NODE_MODULES CHROMIUM|FIREFOX
// Reads lines of ["mouse.click", 10, 20], calls that on a page, and answers each with a line of JSON.
const readline = require("readline");

const [, , PACKAGES, BROWSER] = process.argv;
const VIEWPORT = {width: 1280, height: 720};
const TIMEOUT_MS = 120000;

// Notes what the latest frame of the graph says, where, and in which colors.
function watchCanvas() {
	const {fill, fillText, scale} = CanvasRenderingContext2D.prototype;
	CanvasRenderingContext2D.prototype.scale = function (...values) {
		if (this.canvas.closest("#graph"))
			window.painted = [];
		scale.apply(this, values);
	};
	let paper;
	CanvasRenderingContext2D.prototype.fill = function () {
		paper = this.fillStyle;
		fill.call(this);
	};
	CanvasRenderingContext2D.prototype.fillText = function (text, x, y, width) {
		const {left, top} = this.canvas.getBoundingClientRect();
		window.painted.push({text, x: left + x, y: top + y, width, paper, ink: this.fillStyle});
		fillText.call(this, text, x, y, width);
	};
}

// Neither browser can look up a name, so neither calls home.

async function openChromium(executablePath) {
	const browser = await require(`${PACKAGES}/playwright-core`).chromium.launch({
		executablePath,
		args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update",
			"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"],
	});
	const page = await browser.newPage({viewport: VIEWPORT});
	await page.addInitScript(watchCanvas);
	return {browser, page};
}

// Playwright needs a command that Debian's Firefox lacks.
async function openFirefox(executablePath) {
	const browser = await require(`${PACKAGES}/puppeteer-core`).launch({browser: "firefox", executablePath,
		defaultViewport: VIEWPORT, timeout: TIMEOUT_MS, extraPrefsFirefox: {"network.dns.disabled": true}});
	const page = await browser.newPage();
	await page.evaluateOnNewDocument(watchCanvas);
	page.setViewportSize = page.setViewport;
	return {browser, page};
}

async function main() {
	const {browser, page} = await (/firefox[^/]*$/.test(BROWSER) ? openFirefox : openChromium)(BROWSER);
	page.setDefaultTimeout(TIMEOUT_MS);
	const faults = [];
	page.on("console", message => faults.push(`console: ${message.text()}`));
	page.on("pageerror", error => faults.push(`error: ${error.stack}`));
	page.on("request", request => request.isNavigationRequest() || request.url().startsWith("data:") ||
		faults.push(`request: ${request.url()}`));
	for await (const line of readline.createInterface({input: process.stdin})) {
		const [path, ...values] = JSON.parse(line), names = path.split("."), method = names.pop();
		const result = await names.reduce((owner, name) => owner[name], page)[method](...values)
			.catch(error => faults.push(error.message));
		console.log(JSON.stringify({result: ["goto", "reload"].includes(method) ? null : result ?? null, faults: faults.splice(0)}));
	}
	await browser.close();
}

main();
