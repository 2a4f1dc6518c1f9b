/* Which entries an archive may hold. Decides from headers alone, and touches no disk. */
#ifndef DLENV_SRC_ARCHIVE_ADMIT_H
#define DLENV_SRC_ARCHIVE_ADMIT_H

#include "reader.h"

typedef struct {
    dl_entry entry;
    const dl_entry *same_as; /* for a hard link, the earlier file that it points to */
} dl_member;

/* To initialise, set .arena, .texts, .archive, .os and .room, and zero the rest. */
typedef struct {
    dl_arena *arena;
    dl_arena *texts; /* owns the entries' strings, and outlives `arena` */
    const char *archive;
    dl_os os;      /* the system whose file name rules apply */
    uint64_t room; /* how many more bytes the archive may unpack to */
    size_t headers;
    dl_map by_name;              /* keyed in lower case for Windows */
    DL_VEC(dl_member *) members; /* in archive order; the pointers stay valid */
} dl_admission;

/* Checks the entry and appends it to `members`, after any parent folders that its path implies. A
 * folder that is already listed is not added again. */
dl_status dl_admit(dl_admission *self, struct archive_entry *header, dl_error *err);

/* Sets the error for an unsafe entry, and returns its status. */
dl_status dl_refuse(const dl_admission *self, const char *name, const char *fault, dl_error *err);

#endif
