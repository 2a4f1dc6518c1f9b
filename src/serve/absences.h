/* Remembers what the sources have reported as not found. Clients can make up any number of names,
 * so only the latest are kept, in one file. Any thread may call these. */
#ifndef DLENV_SRC_SERVE_ABSENCES_H
#define DLENV_SRC_SERVE_ABSENCES_H

#include "dlenv/store.h"

typedef struct absences absences;

/* Loads what absences_save wrote to the home. */
absences *absences_open(dl_arena *arena, dl_store *store) DL_NONNULL;
void absences_save(absences *all);

/* Times are in seconds since 1970. */
void absences_note(absences *all, const char *key, uint64_t time);
bool absences_find(absences *all, const char *key, uint64_t *time);

#endif
