// Finds the functions that a query means. Names are full of ( [ * + and ., so a query is plain text unless
// it can only be a pattern. Case matters only if the query has a capital.

/** @typedef {{matches: boolean[], remark: string}} Search */

const PATTERN_MARKS = /^\^|\$$|\.[*+]|\\|\|/;

/** @type {(source: string, names: string[]) => Search} */
function searchByPattern(source, names) {
	try {
		const pattern = new RegExp(source, /\p{Lu}/u.test(source.replace(/\\./g, "")) ? "" : "i");
		return {matches: names.map(name => pattern.test(name)), remark: "as a pattern"};
	} catch {
		return {matches: names.map(() => false), remark: "not a valid pattern"};
	}
}

/** @type {(query: string, functions: {name: string}[]) => Search} */
export function searchFor(query, functions) {
	const names = functions.map(({name}) => name), folds = query === query.toLowerCase();
	const matches = names.map(name => (folds ? name.toLowerCase() : name).includes(query));
	if (!matches.includes(true) && /^\/.+\/$/.test(query))
		return searchByPattern(query.slice(1, -1), names);
	if (matches.includes(true) || !PATTERN_MARKS.test(query) || /operator\|[|=(]|operator\|$/.test(query))
		return {matches, remark: ""};
	// Empty brackets are a name's, and "a|" is only half typed.
	return searchByPattern(query.replace(/\(\)|\[\]/g, pair => `\\${pair[0]}\\${pair[1]}`).replace(/^\|+|\|+$/g, "") || "\\|", names);
}
