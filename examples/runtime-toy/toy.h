// A toy interpreter keeps the frames of its scripts in a list, innermost first.
#pragma once

struct toy_frame {
	struct toy_frame *caller;
	char name[24];
};
