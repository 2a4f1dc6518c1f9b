/* Choosing the files of models and data sets. */
#ifndef DLENV_SRC_KINDS_MODEL_CHOOSE_H
#define DLENV_SRC_KINDS_MODEL_CHOOSE_H

#include "dlenv/plan/planner.h"

/* A repository that the lock is to hold. */
typedef struct {
    dl_hub_spec spec;      /* as it was asked for */
    const char *needed_by; /* NULL for one that the request names */
    bool only_code;        /* only its Python files are needed, by another repository */
    dl_hub_repo repo;
    dl_hub_files taken;
    dl_hub_files repeated; /* left out: the same weights in other formats */
    dl_hub_files unwanted; /* left out by the request's patterns */
    bool is_read;          /* `taken` has its digests, and what it needs is known */
} selection;

/* choose_files.c */
/* Splits the repository's files into `taken`, `repeated` and `unwanted`. `used` has one flag for
 * each of the request's `model_includes`, and is set for those that match. */
dl_status select_files(planner *p, selection *chosen, bool *used, dl_error *err);
/* Refuses a path that a bundle cannot hold, or that clashes with one in `taken`. */
dl_status check_set_path(dl_arena *arena, dl_map *taken, const char *set, const char *path,
                         dl_error *err);
/* True for system litter such as .DS_Store, and for Python's bytecode, which dlenv never
 * records. */
bool is_never_carried(const char *path);
uint64_t size_of_files(const dl_hub_files *files);

/* choose_needs.c */
typedef struct {
    dl_hub_spec spec;
    bool only_code;
} repo_need;
typedef DL_VEC(repo_need) repo_needs;

/* Lists the other repositories that are needed to load this one. Adds a note to the plan for any
 * that cannot be carried. */
dl_status find_needs(planner *p, const selection *chosen, repo_needs *needs, dl_error *err);

/* choose_notes.c */
void note_selection(planner *p, const selection *chosen);

#endif
