// Works in one of Boost.Context's fibers, on which Boost.Fiber, Boost.Coroutine2 and Folly build.
#include "burn.h"
#include <boost/context/fiber.hpp>

extern "C" NOINLINE void in_fiber()
{
	burn(200);
	__asm__ volatile("");
}

int main()
{
	boost::context::fiber fiber([](boost::context::fiber &&caller) {
		in_fiber();
		return std::move(caller);
	});
	std::move(fiber).resume();
}
