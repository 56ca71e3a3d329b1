"use strict";
// Searching and shortening names, for both the page and the image.

const SCOPE = /^(?!operator)([\w$]+::|[\w$.-]+\/)/; // C++ and Rust, or a package in Go and Java

// A test of names. Names are full of ( [ * and +, so a query counts both as plain text and as a regular
// expression. Case matters only if the query has a capital.
function matcherOf(query) {
	const folds = query === query.toLowerCase();
	let pattern = null;
	try {
		pattern = new RegExp(query, folds ? "i" : "");
	} catch {
		// It is only text.
	}
	if (pattern?.test(""))
		pattern = null; // "a|" or "operator||" would match everything
	return name => (folds ? name.toLowerCase() : name).includes(query) || Boolean(pattern?.test(name));
}

// Without what lies in <> and (): "a::b<int>::c(d)" gives "a::b::c". Names that this would spoil are kept.
function bareName(name) {
	if (!name.includes("::") || name.length > 4000 || /^<|operator|\{/.test(name))
		return name;
	let bare = "", depth = 0;
	for (const character of name.replaceAll("(anonymous namespace)::", "")) {
		if (character === "<" || character === "(")
			depth++;
		else if (character === ">" || character === ")")
			depth--;
		else if (!depth)
			bare += character;
	}
	return depth ? name : bare.replace(/( const| &+)+$/, "").replace(/.* /, "") || name;
}

// At most `room` characters. The start of a qualified name says least, so that goes before the end does.
function fitName(name, room) {
	if (room < 3 || name.length <= room)
		return room < 3 ? "" : name;
	let short = bareName(name);
	while (short.length > room && SCOPE.test(short)) {
		const [scope] = short.match(SCOPE), rest = short.slice(scope.length), spare = room - rest.length;
		// "LoopPassManager::run" would say nothing as "run".
		if (spare >= 8 && scope.endsWith("::") && !SCOPE.test(rest))
			return `${scope.slice(0, spare - 3)}…::${rest}`;
		short = rest;
	}
	return short.length > room ? `${short.slice(0, room - 1)}…` : short;
}

