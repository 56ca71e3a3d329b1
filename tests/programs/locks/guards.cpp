// Usage: guards [shared]. hold() keeps taking a lock that want() waits for.
#include <mutex>
#include <shared_mutex>
#include <thread>
#include <unistd.h>

namespace store
{
std::mutex plain;
std::shared_mutex shared;
} // namespace store

extern "C" __attribute__((noinline)) void hold(bool is_shared)
{
	if (is_shared) {
		std::unique_lock guard(store::shared);
		usleep(30000);
	} else {
		std::lock_guard guard(store::plain);
		usleep(30000);
	}
	asm volatile("");
}

extern "C" __attribute__((noinline)) void want(bool is_shared)
{
	if (is_shared)
		std::shared_lock guard(store::shared);
	else
		std::lock_guard guard(store::plain);
	asm volatile("");
}

int main(int count, char **)
{
	for (auto work : {hold, want})
		std::thread([=] {
			for (;; usleep(2000))
				work(count > 1);
		}).detach();
	sleep(1);
}
