// A stack may go on in another, as when OCaml calls C, or a library runs a function on a stack of its own.
// Only the unwinder can tell where. So when a walk needs memory that was not copied, BPF is told to copy the
// memory around it too, with the thread's later samples.
#pragma once

#include "base/common.h"
#include "stack_copy.h"

// Makes one of the ranges cover `abs_addr`. False if one does already.
bool other_stacks_cover(struct other_stacks *others, uint64_t abs_addr);
