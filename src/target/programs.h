/* What the probes share. */
#ifndef DLENV_SRC_TARGET_PROGRAMS_H
#define DLENV_SRC_TARGET_PROGRAMS_H

#include "dlenv/target/probe.h"

/* Runs a program with a time limit. False if it cannot start or fails; *output is always set. */
bool dl_probe_run(dl_arena *arena, dl_strs argv, dl_output mode, const char **output);

#endif
