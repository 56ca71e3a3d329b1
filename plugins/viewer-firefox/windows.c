#include "system.h"

#include "base/buffer.h"
#include "os/system.h"
#include <shellapi.h>

enum listen_result socket_listen(const struct sockaddr *address, socklen_t size, MHD_socket *listener,
                                 pc_error *error)
{
	WSADATA version;
	WSAStartup(MAKEWORD(2, 2), &version);
	BOOL yes = TRUE; // or another program could bind the same port, and learn the token
	*listener = WSASocketW(address->sa_family, SOCK_STREAM, 0, NULL, 0,
	                       WSA_FLAG_OVERLAPPED | WSA_FLAG_NO_HANDLE_INHERIT);
	if (*listener != INVALID_SOCKET &&
	    setsockopt(*listener, SOL_SOCKET, SO_EXCLUSIVEADDRUSE, (const char *)&yes, sizeof yes) == 0 &&
	    bind(*listener, address, size) == 0 && listen(*listener, SOMAXCONN) == 0)
		return LISTEN_DONE;
	int reason = WSAGetLastError();
	if (*listener != INVALID_SOCKET)
		closesocket(*listener);
	bool is_busy = reason == WSAEADDRINUSE || reason == WSAEACCES;
	error_set(error, "%s (Winsock error %d)", is_busy ? "the port is taken" : "it was refused", reason);
	return is_busy ? LISTEN_BUSY : LISTEN_FAILED;
}

void socket_hang_up(MHD_socket connection)
{
	shutdown(connection, SD_BOTH);
}

bool desktop_is_present(void)
{
	return !system_variable("SSH_CONNECTION");
}

bool desktop_is_off_limits(void)
{
	TOKEN_ELEVATION_TYPE type = TokenElevationTypeDefault;
	HANDLE token;
	DWORD size;
	if (OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &token)) {
		GetTokenInformation(token, TokenElevationType, &type, sizeof type, &size);
		CloseHandle(token);
	}
	return type == TokenElevationTypeFull;
}

static wchar_t *widen(const char *text)
{
	int count = MultiByteToWideChar(CP_UTF8, 0, text, -1, NULL, 0);
	wchar_t *wide = NEW_ARRAY(wchar_t, (size_t)count + 1);
	MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, count);
	return wide;
}

bool desktop_open(const char *url, pc_error *error)
{
	return desktop_start((const char *[]){url, NULL}, error);
}

bool desktop_start(const char *const *arguments, pc_error *error)
{
	SCOPED(buffer) line = {0};
	for (size_t i = 1; arguments[i]; i++)
		buffer_format(&line, "\"%s\" ", arguments[i]);
	AUTO_FREE wchar_t *program = widen(arguments[0]);
	AUTO_FREE wchar_t *parameters = widen(buffer_text(&line));
	INT_PTR result =
		(INT_PTR)ShellExecuteW(NULL, L"open", program, line.size ? parameters : NULL, NULL, SW_SHOWNORMAL);
	return result > 32 || fail(error, "cannot start a browser (Windows error %d)", (int)result);
}
