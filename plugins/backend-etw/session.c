#include "session.h"

#include "os/system.h"
#include <evntcons.h>
#include <wchar.h>

#define NAME_PREFIX L"profcore-"
#define ADMINISTRATOR_REMEDY "run profcore in a terminal that was started as administrator"

enum {
	LONGEST_NAME = 1024,
	USUAL_MOST_SESSIONS = 64,
	CLOCK_IS_COUNTER = 1, // QueryPerformanceCounter, which is profcore's clock too
	BUFFER_KB = 256,
	FIRST_EVENT_TIMEOUT_MS = 5000,
	// The kernel's bounds, in its units of 100 ns.
	SHORTEST_INTERVAL = 1221,
	LONGEST_INTERVAL = 10000000,
};

// The calls that take this write the session's names after it.
struct properties {
	EVENT_TRACE_PROPERTIES trace;
	wchar_t name[LONGEST_NAME], file_name[LONGEST_NAME];
};

static void properties_init(struct properties *properties)
{
	memset(properties, 0, sizeof *properties);
	properties->trace.Wnode.BufferSize = sizeof *properties;
	properties->trace.Wnode.Flags = WNODE_FLAG_TRACED_GUID;
	properties->trace.LoggerNameOffset = offsetof(struct properties, name);
	properties->trace.LogFileNameOffset = offsetof(struct properties, file_name);
}

static bool enable_profiling_privilege(void)
{
	AUTO_CLOSE HANDLE token = NULL;
	TOKEN_PRIVILEGES wanted = {1, {{.Attributes = SE_PRIVILEGE_ENABLED}}};
	// The last call also succeeds when the token lacks the privilege, and says so only in the error code.
	return OpenProcessToken(GetCurrentProcess(), TOKEN_ADJUST_PRIVILEGES, &token) &&
	       LookupPrivilegeValueW(NULL, L"SeSystemProfilePrivilege", &wanted.Privileges[0].Luid) &&
	       AdjustTokenPrivileges(token, FALSE, &wanted, 0, NULL, NULL) && GetLastError() == ERROR_SUCCESS;
}

// The time of creation tells a process from a later one with its id.
static void name_after(HANDLE process, wchar_t *name, size_t capacity)
{
	FILETIME created = {0}, unused;
	GetProcessTimes(process, &created, &unused, &unused, &unused);
	swprintf(name, capacity, NAME_PREFIX L"%lu-%08lx%08lx", GetProcessId(process), created.dwHighDateTime,
	         created.dwLowDateTime);
}

static bool is_stale(const wchar_t *name)
{
	if (wcsncmp(name, NAME_PREFIX, wcslen(NAME_PREFIX)) != 0)
		return false;
	wchar_t *end;
	DWORD pid = wcstoul(name + wcslen(NAME_PREFIX), &end, 10);
	if (!pid || *end != L'-' || wcslen(end + 1) != 16)
		return false; // someone else's name
	AUTO_CLOSE HANDLE owner = OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION | SYNCHRONIZE, FALSE, pid);
	if (!owner)
		return GetLastError() == ERROR_INVALID_PARAMETER; // no such process
	wchar_t owners_name[64];
	name_after(owner, owners_name, COUNT_OF(owners_name));
	return wcscmp(name, owners_name) != 0 || WaitForSingleObject(owner, 0) == WAIT_OBJECT_0;
}

// Looks at up to `capacity` sessions, and returns how many there are.
static ULONG stop_stale_sessions(ULONG capacity)
{
	AUTO_FREE struct properties *found = NEW_ARRAY(struct properties, capacity);
	AUTO_FREE EVENT_TRACE_PROPERTIES **list = NEW_ARRAY(EVENT_TRACE_PROPERTIES *, capacity);
	for (size_t i = 0; i < capacity; i++) {
		properties_init(&found[i]);
		list[i] = &found[i].trace;
	}
	ULONG count = 0, status = QueryAllTracesW(list, capacity, &count);
	if (status != ERROR_SUCCESS && status != ERROR_MORE_DATA)
		return 0;
	for (size_t i = 0; i < MIN(count, capacity); i++) {
		struct properties stopped;
		properties_init(&stopped);
		if (is_stale(found[i].name))
			ControlTraceW(0, found[i].name, &stopped.trace, EVENT_TRACE_CONTROL_STOP);
	}
	return count;
}

// The interval is one setting for the whole system, and so is set on no session. Source 0 is the timer.
static ULONG get_interval(void)
{
	// Older import libraries lack this one.
	ULONG(WINAPI * query)
	(TRACEHANDLE, TRACE_INFO_CLASS, void *, ULONG, ULONG *) =
		(void *)win32_function(L"advapi32.dll", "TraceQueryInformation");
	TRACE_PROFILE_INTERVAL setting = {0};
	ULONG size;
	return query &&
	               query(0, TraceSampledProfileIntervalInfo, &setting, sizeof setting, &size) == ERROR_SUCCESS
	           ? setting.Interval
	           : 0;
}

static ULONG set_interval(ULONG interval)
{
	TRACE_PROFILE_INTERVAL setting = {.Interval = interval};
	return TraceSetInformation(0, TraceSampledProfileIntervalInfo, &setting, sizeof setting);
}

static bool choose_interval(struct session *session, pc_error *error)
{
	ULONG original = get_interval();
	ULONG wanted = (ULONG)MIN(MAX(session->interval_ns / 100, SHORTEST_INTERVAL), LONGEST_INTERVAL);
	ULONG status = set_interval(wanted);
	if (status != ERROR_SUCCESS)
		return fail(error, "this system has no kernel sampling: %s", win32_message(status).text);
	ULONG granted = get_interval();
	session->original_interval = original;
	session->interval_ns = (granted ? granted : wanted) * UINT64_C(100);
	return true;
}

static bool start_logging(struct session *session, pc_error *error)
{
	struct properties properties;
	properties_init(&properties);
	EVENT_TRACE_PROPERTIES *trace = &properties.trace;
	// Any system logger but the NT Kernel Logger must be given a new GUID.
	system_random(&trace->Wnode.Guid, sizeof trace->Wnode.Guid);
	trace->Wnode.ClientContext = CLOCK_IS_COUNTER;
	trace->LogFileNameOffset = 0;
	trace->LogFileMode = EVENT_TRACE_REAL_TIME_MODE | EVENT_TRACE_SYSTEM_LOGGER_MODE;
	trace->BufferSize = BUFFER_KB;
	trace->MinimumBuffers = 64 + 2 * GetActiveProcessorCount(ALL_PROCESSOR_GROUPS);
	trace->MaximumBuffers = 4 * trace->MinimumBuffers;
	trace->FlushTimer = 1;
	trace->EnableFlags = EVENT_TRACE_FLAG_PROCESS | EVENT_TRACE_FLAG_THREAD | EVENT_TRACE_FLAG_IMAGE_LOAD |
	                     EVENT_TRACE_FLAG_PROFILE | EVENT_TRACE_FLAG_NO_SYSCONFIG |
	                     (session->logs_switches ? EVENT_TRACE_FLAG_CSWITCH : 0);
	name_after(GetCurrentProcess(), session->name, COUNT_OF(session->name));
	ULONG status = StartTraceW(&session->control, session->name, trace);
	session->is_started = status == ERROR_SUCCESS;
	if (status == ERROR_ACCESS_DENIED)
		return fail(error, "Windows refused a kernel trace; " ADMINISTRATOR_REMEDY);
	if (status == ERROR_NO_SYSTEM_RESOURCES)
		return fail(error,
		            "Windows has no room for another kernel trace; see logman query -ets, and stop one");
	return session->is_started || fail(error, "cannot start a kernel trace: %s", win32_message(status).text);
}

static bool ask_for_stacks(struct session *session, pc_error *error)
{
	CLASSIC_EVENT_ID events[] = {
		{{0xce1dbfb4, 0x137e, 0x4da6, {0x87, 0xb0, 0x3f, 0x59, 0xaa, 0x10, 0x2c, 0xbc}}, ETL_PROFILE_SAMPLE},
		{{0x3d6fa8d1, 0xfe05, 0x11d0, {0x9d, 0xda, 0x00, 0xc0, 0x4f, 0xd7, 0xba, 0x7c}}, ETL_THREAD_SWITCH},
	};
	ULONG status = TraceSetInformation(session->control, TraceStackTracingInfo, events,
	                                   session->logs_switches ? sizeof events : sizeof events[0]);
	return status == ERROR_SUCCESS ||
	       fail(error, "the kernel will not walk stacks: %s", win32_message(status).text);
}

static void WINAPI take_event(EVENT_RECORD *event)
{
	struct session *session = event->UserContext;
	const EVENT_HEADER *header = &event->EventHeader;
	struct etl_record record = {.ticks = (uint64_t)header->TimeStamp.QuadPart,
	                            .group = etl_group_of_guid((const uint8_t *)&header->ProviderId),
	                            .cpu = header->Flags & EVENT_HEADER_FLAG_PROCESSOR_INDEX
	                                       ? event->BufferContext.ProcessorIndex
	                                       : event->BufferContext.ProcessorNumber,
	                            .opcode = header->EventDescriptor.Opcode,
	                            .version = header->EventDescriptor.Version,
	                            .pointer_size = header->Flags & EVENT_HEADER_FLAG_32_BIT_HEADER ? 4 : 8,
	                            .payload = {event->UserData, event->UserDataLength}};
	if (record.group == ETL_GROUP_PROCESS && record.opcode == ETL_IMAGE_LOAD)
		record.group = ETL_GROUP_IMAGE;
	session->take(session->context, &record);
	if (!session->has_event) {
		session->has_event = true;
		SetEvent(session->first_event);
	}
}

static void read_events(void *context)
{
	struct session *session = context;
	// The profiled program may keep every CPU busy.
	SetThreadPriority(GetCurrentThread(), THREAD_PRIORITY_HIGHEST);
	session->reader_status = ProcessTrace(&session->consumer, 1, NULL, NULL);
	session->reader_has_ended = true;
	SetEvent(session->first_event);
}

void session_flush(struct session *session)
{
	struct properties properties;
	properties_init(&properties);
	ControlTraceW(0, session->name, &properties.trace, EVENT_TRACE_CONTROL_FLUSH);
}

static bool start_reading(struct session *session, pc_error *error)
{
	EVENT_TRACE_LOGFILEW source = {.LoggerName = session->name,
	                               .ProcessTraceMode = PROCESS_TRACE_MODE_REAL_TIME |
	                                                   PROCESS_TRACE_MODE_EVENT_RECORD |
	                                                   PROCESS_TRACE_MODE_RAW_TIMESTAMP,
	                               .EventRecordCallback = take_event,
	                               .Context = session};
	session->first_event = CreateEventW(NULL, TRUE, FALSE, NULL);
	session->consumer = OpenTraceW(&source);
	session->is_open = session->consumer != INVALID_PROCESSTRACE_HANDLE;
	if (!session->is_open)
		return fail(error, "cannot read the kernel trace: %s", win32_message(GetLastError()).text);
	session->is_reading = thread_start(&session->reader, "etw", read_events, session, error);
	if (!session->is_reading)
		return false;
	// The list of processes is in the buffers already, so a working session answers at once.
	session_flush(session);
	WaitForSingleObject(session->first_event, FIRST_EVENT_TIMEOUT_MS);
	return session_is_alive(session, error) &&
	       (session->has_event || fail(error, "the kernel trace started, but delivers no events"));
}

bool session_start(struct session *session, pc_error *error)
{
	if (!enable_profiling_privilege())
		return fail(error, "kernel tracing needs an administrator; " ADMINISTRATOR_REMEDY);
	// Asking for more than this system's limit is an error.
	ULONG session_count = stop_stale_sessions(USUAL_MOST_SESSIONS);
	if (session_count > USUAL_MOST_SESSIONS)
		stop_stale_sessions(session_count);
	return choose_interval(session, error) && start_logging(session, error) &&
	       ask_for_stacks(session, error) && start_reading(session, error);
}

bool session_is_alive(const struct session *session, pc_error *error)
{
	if (!session->reader_has_ended)
		return true;
	if (session->reader_status == ERROR_SUCCESS)
		return fail(error, "another program stopped the kernel trace");
	return fail(error, "cannot read the kernel trace: %s", win32_message(session->reader_status).text);
}

void session_stop(struct session *session)
{
	struct properties properties;
	properties_init(&properties);
	// By name, as the handle of a session that someone else has stopped may now be another's.
	ULONG status = session->is_started
	                   ? ControlTraceW(0, session->name, &properties.trace, EVENT_TRACE_CONTROL_STOP)
	                   : ERROR_WMI_INSTANCE_NOT_FOUND;
	bool stopped = status == ERROR_SUCCESS || status == ERROR_MORE_DATA;
	session->events_lost = properties.trace.EventsLost;
	session->buffers_lost = properties.trace.RealTimeBuffersLost;
	// ProcessTrace returns when a stopped session is drained. Closing it sooner would drop the last events.
	if (session->is_open && !stopped)
		CloseTrace(session->consumer);
	if (session->is_reading)
		thread_join(&session->reader);
	if (session->is_open && stopped)
		CloseTrace(session->consumer);
	if (session->original_interval)
		set_interval(session->original_interval);
	win32_close(&session->first_event);
	session->original_interval = 0;
	session->is_started = session->is_open = session->is_reading = false;
}
