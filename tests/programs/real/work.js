// Usage: node work.js SECONDS. Interpreted and compiled code, regular expressions, builtins and the collector.
const crypto = require("crypto");
const fibonacci = n => n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);

while (process.cpuUsage().user < process.argv[2] * 1e6) {
	const rows = Array.from({length: 3000}, (_, n) => ({name: "row" + n * 7919 % 3001, size: fibonacci(n % 14)}));
	rows.sort((a, b) => a.name < b.name ? -1 : 1);
	const text = JSON.stringify(rows).replace(/row(\d+)/g, (_, digits) => digits.length);
	crypto.createHash("sha256").update(text).digest();
	JSON.parse(text);
}
