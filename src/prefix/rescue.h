/* Saving the user's files from a change that is undone long after it was cut short. */
#ifndef DLENV_SRC_PREFIX_RESCUE_H
#define DLENV_SRC_PREFIX_RESCUE_H

#include "dlenv/prefix/record.h"

typedef struct {
    dl_arena *arena;
    const dl_events *events;
    const char *dir;    /* the prefix */
    dl_entries written; /* the files that the change wrote; empty if it had not listed them yet */
    const char *aside;  /* the folder for files that cannot be put back; starts as NULL */
} dl_rescue;

/* Saves the files in `undone` that dlenv did not write, before `undone` is deleted. It was, or was
 * about to be, at `path` below the prefix. Each file moves to the same place in the prefix, or else
 * is set aside. */
dl_status dl_rescue_files(dl_rescue *self, const char *undone, const char *path, dl_error *err);
/* Sets all of `undone` aside, for when nothing records which files dlenv wrote. */
dl_status dl_rescue_whole(dl_rescue *self, const char *undone, const char *path, dl_error *err);

#endif
