"use strict";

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

