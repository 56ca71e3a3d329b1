// Usage: node chromium_trace.js PLAYWRIGHT CHROMIUM
// Traces a page that computes for a moment, as DevTools does, into trace.json.
async function main() {
	const browser = await require(process.argv[2]).chromium.launch({
		executablePath: process.argv[3],
		args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update",
			"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND"],
	});
	const page = await browser.newPage();
	await browser.startTracing(page, {path: "trace.json"});
	await page.evaluate(() => {
		function spin() {
			let value = 0;
			for (let i = 0; i < 2e8; i++)
				value = (value * 31 + i) | 0;
			return value;
		}
		return spin();
	});
	await browser.stopTracing();
	await browser.close();
}

main();
