// lib/sampler's primitives on Linux's ptrace. Everything here runs on one thread, and when that thread
// ends the kernel lets every tracee go, without stopping it and whatever state profcore is in.
#pragma once

#include "base/error.h"
#include <profcore/profcore.h>
#include <signal.h>

struct tracer;

// The tracer takes these itself, so every thread must block them.
sigset_t tracer_awaited_signals(const pc_recording *recording);
struct tracer *tracer_create(const pc_recording *recording);
bool tracer_attach(struct tracer *tracer, uint64_t pid, pc_error *error);
uint32_t tracer_poll(struct tracer *tracer, uint64_t timeout_ns);
void tracer_set_paused(struct tracer *tracer, bool is_paused);
// First sees through the stops that were asked for.
void tracer_destroy(struct tracer *tracer);
