/* A list of errors, collected so that one run can report them all. */
#ifndef DLENV_BASE_PROBLEMS_H
#define DLENV_BASE_PROBLEMS_H

#include "dlenv/base/str.h"

/* The most problems that a list holds. Callers stop looking for more at this number. */
#define DL_MOST_PROBLEMS 100

typedef struct {
    dl_status status;
    const char *subject; /* a short name for it, shown when the full message does not fit */
    const char *message, *hint;
} dl_problem;

typedef DL_VEC(dl_problem) dl_problems;

/* Adds a copy of the error, unless the list is full or already has the same message. */
void dl_problems_add(dl_arena *arena, dl_problems *problems, const char *subject,
                     const dl_error *err);
/* Returns DL_OK for an empty list. A single problem is reported unchanged. Several are joined, each
 * with its hint, into one error that has the first one's status. */
dl_status dl_problems_report(const dl_problems *problems, dl_error *err);

#endif
