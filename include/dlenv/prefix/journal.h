/* All-or-nothing changes to a prefix, and to one toolkit outside it.
 *
 * New things are staged in a work folder on the same file system. Each rename is written to the
 * journal before it is made, and nothing is deleted before the commit, so that whoever claims the
 * prefix after a kill can rename everything back. */
#ifndef DLENV_PREFIX_JOURNAL_H
#define DLENV_PREFIX_JOURNAL_H

#include "dlenv/prefix.h"

#define DL_CLAIM_FILE DL_PREFIX_META "/busy"

/* Waits for the lock on DL_CLAIM_FILE in `dir`, creating any missing folders. Freeing the arena
 * removes them again, with the lock file, unless they hold something else by then. */
dl_status dl_claim_folder(dl_arena *arena, const dl_context *context, const char *dir,
                          dl_error *err);

/* As dl_claim_folder for a prefix; then undoes any change that was cut short. */
dl_status dl_prefix_claim(dl_arena *arena, const dl_context *context, const char *dir,
                          dl_error *err);
/* Whether a change is under way, or was cut short. */
bool dl_journal_pending(const char *dir);

/* Returns `path` relative to `dir`, or NULL if it is not below `dir` or `dir` is NULL. */
const char *dl_path_below(const char *dir, const char *path);

typedef struct dl_journal dl_journal;

/* Begins a change to a claimed prefix, and claims `toolkit` (may be NULL) too. Always call
 * dl_journal_end afterwards, even if this fails. */
dl_status dl_journal_begin(dl_arena *arena, const dl_context *context, const char *dir,
                           const char *toolkit, dl_journal **journal, dl_error *err);
/* Returns an unused name in the work folder that is on the same file system as `path`. */
const char *dl_journal_stage(dl_journal *journal, const char *path) DL_NONNULL;

/* These queue a step. What they move must exist by the time of dl_journal_apply. */

void dl_journal_move(dl_journal *journal, const char *from, const char *to);
/* Removes whatever is at `path` now, by moving it into the work folder. */
void dl_journal_discard(dl_journal *journal, const char *path);
/* Puts `staged` at `path`: in one step, where the system can. */
void dl_journal_replace(dl_journal *journal, const char *staged, const char *path);

/* Writes the queued steps to the journal, then carries them out. */
dl_status dl_journal_apply(dl_journal *journal, dl_error *err);
/* Clears `path` immediately, so that another program can create it; an undo removes what that
 * program made. The old contents are at *before until the journal ends. */
dl_status dl_journal_vacate(dl_journal *journal, const char *path, const char **before,
                            dl_error *err);
/* Records what that program made, by path below the prefix, so that an undo after a kill can
 * distinguish it from files that the user has added since. */
dl_status dl_journal_note_made(dl_journal *journal, const dl_entries *made, dl_error *err);

/* Commits if `status` is DL_OK, and otherwise undoes every step. Returns the final status. */
dl_status dl_journal_end(dl_journal *journal, dl_status status, dl_error *err);

#endif
