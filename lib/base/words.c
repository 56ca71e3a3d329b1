#include "words.h"

#include <stdio.h>

bool word_next(struct word *word)
{
	if (!word->text)
		return false;
	word->text += word->length;
	word->text += strspn(word->text, " ");
	word->length = strcspn(word->text, " ");
	return word->length > 0;
}

bool words_contain(const char *list, const char *text)
{
	for (struct word word = {list}; word_next(&word);)
		if (strlen(text) == word.length && strncmp(word.text, text, word.length) == 0)
			return true;
	return false;
}

static int folded(char character)
{
	return character == '-'                       ? '_'
	       : character >= 'A' && character <= 'Z' ? character + ('a' - 'A')
	                                              : character;
}

bool names_match(const char *a, const char *b)
{
	while (*a && folded(*a) == folded(*b)) {
		a++;
		b++;
	}
	return !*a && !*b;
}

void nearest_consider(struct nearest *nearest, const char *name, size_t length)
{
	// Levenshtein's distance, one row at a time.
	size_t row[sizeof nearest->name];
	length = MIN(length, COUNT_OF(row) - 1);
	for (size_t i = 0; i <= length; i++)
		row[i] = i;
	for (const char *at = nearest->wanted; *at; at++) {
		size_t diagonal = row[0]++;
		for (size_t i = 1; i <= length; i++) {
			size_t replaced = diagonal + (folded(*at) != folded(name[i - 1]));
			diagonal = row[i];
			row[i] = MIN(replaced, MIN(row[i], row[i - 1]) + 1);
		}
	}
	if (!nearest->name[0] || row[length] < nearest->distance) {
		snprintf(nearest->name, sizeof nearest->name, "%.*s", (int)length, name);
		nearest->distance = row[length];
	}
}
