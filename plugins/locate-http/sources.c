#include "sources.h"
#include "symstore/symstore.h"

static bool starts_like(const char *text, const char *lower_case_prefix)
{
	for (; *lower_case_prefix; text++, lower_case_prefix++)
		if ((*text >= 'A' && *text <= 'Z' ? *text | 0x20 : *text) != *lower_case_prefix)
			return false;
	return true;
}

// Takes the text up to the next separator off the front. NULL when none is left.
static char *next_part(struct sources *sources, const char **text, const char *separators)
{
	*text += strspn(*text, separators);
	size_t length = strcspn(*text, separators);
	*text += length;
	return length ? arena_text_n(&sources->texts, *text - length, length) : NULL;
}

static const char *without_password(struct sources *sources, const char *url)
{
	const char *scheme_end = strstr(url, "://"), *host = scheme_end ? scheme_end + strlen("://") : url;
	const char *shown = host;
	for (const char *at = host; *at && *at != '/'; at++)
		if (*at == '@')
			shown = at + 1;
	return arena_format(&sources->texts, "%.*s%s", (int)(host - url), url, shown);
}

static void add_server(struct sources *sources, enum protocol protocol, char *url, const char *folder)
{
	for (size_t length = strlen(url); length && url[length - 1] == '/';)
		url[--length] = '\0';
	vec_push(&sources->list, (struct source){protocol, url, without_password(sources, url), folder});
}

static void add_servers(struct sources *sources, const pc_host *host, const char *option,
                        enum protocol protocol, const char *folder)
{
	const char *text;
	for (size_t i = 0; (text = host->option_text(host, option, i)); i++)
		for (char *url; (url = next_part(sources, &text, " \t\n"));)
			if (!text_starts_with(url, "ima:")) // elfutils' signature policies share the list
				add_server(sources, protocol, url, folder);
}

// A path written for Windows means nothing elsewhere, and must not become a folder named "C:\symbols".
static bool is_local_folder(const char *path)
{
	return PATH_LIST_SEPARATOR == ';' || !(strchr(path, '\\') || (path[0] && path[1] == ':'));
}

// "srv*STORE*...*URL", where the first store is the server's cache.
static void add_store_chain(struct sources *sources, const char *chain, const char *cache)
{
	const char *first_store = NULL;
	for (char *part; (part = next_part(sources, &chain, "*"));) {
		if (strstr(part, "://")) {
			add_server(sources, PROTOCOL_WINDOWS, part, first_store ? first_store : cache);
		} else if (is_local_folder(part)) {
			vec_push(&sources->list, (struct source){PROTOCOL_WINDOWS, .folder = part});
			first_store = first_store ? first_store : part;
		}
	}
}

// The syntax of _NT_SYMBOL_PATH, from Microsoft's "Symbol path for Windows debuggers".
static void add_symbol_path(struct sources *sources, const char *path, const char *cache)
{
	for (const char *element; (element = next_part(sources, &path, ";"));) {
		element += strspn(element, " ");
		if (starts_like(element, "cache*")) {
			element += strlen("cache*");
			cache = element[0] && is_local_folder(element) ? element : cache;
		} else if (starts_like(element, "srv*")) {
			element += strlen("srv*");
		} else if (starts_like(element, "symsrv*")) {
			element += strlen("symsrv*");
			element += strcspn(element, "*"); // the name of a DLL
		}
		add_store_chain(sources, element, cache);
	}
}

static const char *cache_folder(struct sources *sources, const pc_host *host, const char *option,
                                const char *name)
{
	const char *chosen = host->option_text(host, option, 0);
	AUTO_FREE char *caches = path_of_cache();
	return chosen ? chosen : caches ? arena_format(&sources->texts, "%s/symbols/%s", caches, name) : NULL;
}

void sources_init(struct sources *sources, const pc_host *host)
{
	*sources = (struct sources){0};
	AUTO_FREE char *debuginfod_cache = symstore_debuginfod_cache();
	add_servers(sources, host, "debuginfod", PROTOCOL_DEBUGINFOD,
	            arena_text(&sources->texts, debuginfod_cache));
	const char *windows_cache = cache_folder(sources, host, "windows_cache", "windows");
	const char *symbol_path = host->option_text(host, "symbol_path", 0);
	if (symbol_path)
		add_symbol_path(sources, symbol_path, windows_cache);
	add_servers(sources, host, "windows_server", PROTOCOL_WINDOWS, windows_cache);
	const char *breakpad_cache = cache_folder(sources, host, "breakpad_cache", "breakpad");
	add_servers(sources, host, "breakpad_server", PROTOCOL_BREAKPAD, breakpad_cache);
	// A cache is of use without its server too.
	if (host->option_text(host, "windows_cache", 0))
		vec_push(&sources->list, (struct source){PROTOCOL_WINDOWS, .folder = windows_cache});
	if (host->option_text(host, "breakpad_cache", 0))
		vec_push(&sources->list, (struct source){PROTOCOL_BREAKPAD, .folder = breakpad_cache});
}

void sources_deinit(struct sources *sources)
{
	vec_deinit(&sources->list);
	arena_deinit(&sources->texts);
}
