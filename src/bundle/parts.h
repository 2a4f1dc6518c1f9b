/* The files of a bundle that are not artifacts. */
#ifndef DLENV_SRC_BUNDLE_PARTS_H
#define DLENV_SRC_BUNDLE_PARTS_H

#include "dlenv/bundle.h"
#include "dlenv/kinds.h"

typedef struct {
    const char *path; /* relative to the bundle's folder */
    const char *text; /* the contents, or NULL to copy the file `from` */
    const char *from;
    bool executable;
} dl_part;
typedef DL_VEC(dl_part) dl_parts;

/* Adds the programs for Tools/ that can start on the target. If it cannot find them, it warns and
 * says how to get them. Returns whether dlenv itself was added. */
bool dl_parts_add_tools(dl_arena *arena, const dl_context *context, const dl_target *target,
                        dl_parts *parts);
/* Adds install.sh or install.bat. */
void dl_parts_add_launcher(dl_arena *arena, const dl_target *target, dl_parts *parts);
/* Adds the lock and what is derived from it: requirements.txt, the SBOM and README.txt, and in an
 * update the list of `omitted` artifacts. */
void dl_parts_add_documents(dl_arena *arena, const dl_lock *lock, const dl_artifacts *omitted,
                            bool has_tools, dl_parts *parts);

/* Returns the documents that the artifact kinds generate for this lock. */
dl_kind_documents dl_documents_of_kinds(dl_arena *arena, const dl_lock *lock);

/* Adds the documents of a fleet's locks after the first, and the programs and launcher of each
 * further system. `has_tools` says whether the first lock's system has its programs. */
void dl_parts_add_fleet(dl_arena *arena, const dl_context *context, const dl_locks *locks,
                        bool has_tools, dl_parts *parts);

#endif
