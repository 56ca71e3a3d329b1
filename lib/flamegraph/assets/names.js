// Fits a name in a box. The shorter forms come from names.c, whose name_add_fitted does the same as this.
const FIRST_WIDE_CHARACTER = "\u1100";
const LEAST_SCOPE_COLUMNS = 8;

/**
 * As much of the text as fits, and the room that is left.
 * @type {(text: string, room: number) => [string, number]}
 */
function takeColumns(text, room) {
	let length = 0;
	for (const character of text) {
		const columns = character >= FIRST_WIDE_CHARACTER ? 2 : 1;
		if (columns > room)
			break;
		room -= columns;
		length += character.length;
	}
	return [text.slice(0, length), room];
}

/** @type {(text: string, room: number) => boolean} */
function fits(text, room) {
	return text.length <= room && takeColumns(text, room)[0] === text;
}

/** @type {(text: string, room: number) => string} */
function cut(text, room) {
	return fits(text, room) ? text : `${takeColumns(text, room - 1)[0]}…`;
}

/** @type {(forms: string[], room: number) => string} */
export function fitName(forms, room) {
	if (room < 3)
		return "";
	const whole = forms.slice(0, -1).find(form => fits(form, room));
	if (whole)
		return whole;
	// "LoopPassManager::run" would say nothing as "run".
	const shortest = forms[forms.length - 1], scoped = forms.at(-2), [, spare] = takeColumns(shortest, room);
	if (spare >= LEAST_SCOPE_COLUMNS && scoped?.endsWith(`::${shortest}`))
		return `${cut(scoped, spare - 2)}::${shortest}`;
	return cut(shortest, room);
}
