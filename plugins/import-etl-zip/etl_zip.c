// PerfView's .etl.zip: a Windows trace, zipped with the symbols of its .NET code.
#include "../import-etl/trace.h"
#include "importing/importing.h"
#include "os/file.h"
#include "stream/unpack_limit.h"
#include <zip.h>

enum {
	BLOCK_SIZE = 64 * 1024
};

// The list of a zip file's members is at its end, so any may hold a trace.
static uint32_t probe(void *self, const uint8_t *head, size_t length)
{
	return text_starts_with((const char *)head, "PK\3\4") ? PC_CONFIDENCE_LIKELY + 3 : PC_CONFIDENCE_NONE;
}

// Traces that were never merged lie side by side, and the kernel's has the samples.
static bool find_trace(zip_t *archive, zip_stat_t *trace, pc_error *error)
{
	size_t count = 0;
	for (zip_int64_t i = 0; i < zip_get_num_entries(archive, 0); i++) {
		zip_stat_t member;
		if (zip_stat_index(archive, (zip_uint64_t)i, 0, &member) != 0 ||
		    text_starts_with(member.name, "__MACOSX/") ||
		    !(text_ends_with(member.name, ".etl") || text_ends_with(member.name, ".ETL")))
			continue;
		*trace = member;
		if (text_ends_with(member.name, ".kernel.etl"))
			return true;
		count++;
	}
	return count == 1 || fail(error, "it is a zip file with %s; unzip it, and import the profile itself",
	                          count ? "several .etl traces" : "no .etl trace");
}

static bool copy_member(zip_file_t *member, uint64_t size, struct new_file *copy, pc_error *error)
{
	AUTO_FREE char *block = mem_alloc(1, BLOCK_SIZE);
	for (zip_int64_t count; (count = zip_fread(member, block, BLOCK_SIZE)); size -= (uint64_t)count) {
		if (count < 0 || (uint64_t)count > size)
			return fail(error, "its trace is damaged (%s); copy the file again",
			            count < 0 ? zip_file_strerror(member) : "larger than stated");
		if (!new_file_write(copy, block, (size_t)count, error))
			return fail(error, "%s; set TMPDIR to a folder with room for the unpacked trace", error->message);
	}
	return true;
}

static bool unpack_trace(const pc_host *host, zip_t *archive, size_t archive_size, struct new_file *copy,
                         pc_error *error)
{
	zip_stat_t trace = {0};
	uint64_t limit = (uint64_t)host->option_number(host, UNPACK_LIMIT_OPTION);
	if (!find_trace(archive, &trace, error) || !unpack_limit_check(limit, archive_size, trace.size, error) ||
	    !new_file_init_scratch(copy, error))
		return false;
	zip_file_t *member = zip_fopen_index(archive, trace.index, 0);
	if (!member)
		return fail(error, "cannot unpack its trace (%s); unzip it, and import the .etl",
		            zip_strerror(archive));
	bool copied = copy_member(member, trace.size, copy, error);
	zip_fclose(member);
	return copied;
}

static zip_t *open_archive(struct span bytes, pc_error *error)
{
	zip_error_t problem;
	zip_error_init(&problem);
	zip_source_t *source = zip_source_buffer_create(bytes.data, bytes.size, 0, &problem);
	zip_t *archive = source ? zip_open_from_source(source, ZIP_RDONLY, &problem) : NULL;
	if (!archive) {
		error_set(error, "the zip file is cut short or damaged (%s); copy it again",
		          zip_error_strerror(&problem));
		zip_source_free(source);
	}
	zip_error_fini(&problem);
	return archive;
}

static bool import(void *self, pc_input *input, pc_sink *sink, pc_error *error)
{
	struct span bytes;
	zip_t *archive = input->map(input, &bytes.data, &bytes.size, error) ? open_archive(bytes, error) : NULL;
	if (!archive)
		return false;
	SCOPED(new_file) copy = {0};
	SCOPED(mapped_file) trace = {0};
	bool unpacked = unpack_trace(self, archive, bytes.size, &copy, error);
	zip_discard(archive);
	return unpacked && new_file_map(&copy, &trace, error) && trace_import(self, trace.bytes, sink, error);
}

DEFINE_IMPORTER(probe, import, .name = "import-etl-zip", .summary = "Reads PerfView's zipped Windows traces")
