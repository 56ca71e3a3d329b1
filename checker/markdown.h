// `profcore plugins --markdown`: the reference page of every option.
#pragma once

#include "run/run.h"

void markdown_print(const struct run *run);
