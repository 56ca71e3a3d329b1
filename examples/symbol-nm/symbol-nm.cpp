// A symbolizer, in C++: names a stripped program from a listing that was kept when it was built.
//     nm --print-size --demangle --defined-only app > app.nm
// A listing has no build id, so it is the user who vouches that it belongs to the program.
#include <fstream>
#include <map>
#include <memory>
#include <profcore/profcore.h>
#include <sstream>
#include <string>

namespace
{

struct Function {
	uint64_t size;
	std::string name;
};

using Listing = std::map<uint64_t, Function>; // by rel_addr

// No exception may cross the ABI.
void *open_listing(void *self, const pc_module *module, pc_error *error)
try {
	auto host = static_cast<const pc_host *>(self);
	const char *folder = host->option_text(host, "folder", 0);
	std::ifstream file((folder ? std::string(folder) + "/" + module->name : module->path) + ".nm");
	if (module->kind != PC_MODULE_FILE || !file)
		return nullptr;
	auto listing = std::make_unique<Listing>();
	for (std::string line; std::getline(file, line);) {
		std::istringstream fields(line);
		uint64_t address = 0;
		std::string type;
		Function function;
		if (fields >> std::hex >> address >> function.size >> type >> std::ws &&
		    std::getline(fields, function.name) && (type == "t" || type == "T" || type == "W"))
			listing->emplace(address - module->image_base, function);
	}
	return listing.release();
} catch (const std::exception &failure) {
	snprintf(error->message, sizeof error->message, "%s", failure.what());
	return nullptr;
}

void look_up(void *handle, const uint64_t *rel_addrs, size_t count, pc_answer_fn *answer, void *context)
{
	const Listing &listing = *static_cast<Listing *>(handle);
	for (size_t i = 0; i < count; i++) {
		auto after = listing.upper_bound(rel_addrs[i]);
		if (after == listing.begin())
			continue;
		const auto &[start, function] = *std::prev(after);
		// An address between two functions gets no name, rather than its neighbour's.
		if (rel_addrs[i] - start >= function.size)
			continue;
		pc_symbol symbol = {.name = function.name.c_str()};
		pc_location location = {.size = sizeof location,
		                        .function_start = start,
		                        .function_size = function.size,
		                        .symbols = &symbol,
		                        .symbol_count = 1};
		answer(context, i, &location);
	}
}

void close_listing(void *handle)
{
	delete static_cast<Listing *>(handle);
}

} // namespace

const pc_plugin *pc_plugin_entry()
{
	static const pc_option options[] = {
		{.name = "folder", .help = "Where NAME.nm lies, if not beside the program", .type = PC_OPTION_PATH},
	};
	static const pc_symbolizer symbolizer = {
		.size = sizeof symbolizer, .open = open_listing, .lookup = look_up, .close = close_listing};
	static const pc_interface interfaces[] = {{PC_SYMBOLIZER, &symbolizer}, {}};
	static const pc_plugin plugin = {
		PC_PLUGIN_INIT,
		.name = "symbol-nm",
		.summary = "Names stripped programs from saved nm listings",
		.interfaces = interfaces,
		PC_OPTIONS(options),
	};
	return &plugin;
}
