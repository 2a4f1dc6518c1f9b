/* The stages of an install, in the order in which they run. */
#ifndef DLENV_SRC_INSTALL_ENGINE_H
#define DLENV_SRC_INSTALL_ENGINE_H

#include "dlenv/install/job.h"

/* A file of tools/. */
typedef struct {
    const char *path;    /* below the prefix */
    const dl_entry *old; /* its entry in the old listing, or NULL */
    const char *source;  /* the file to copy; NULL where the old one stays */
    const char *sha256;  /* of `source` */
} tool;

typedef struct {
    const dl_placer *placer;
    void *state;
} open_kind;

/* The engine's private state, which the kinds do not see. */
struct engine {
    dl_store *store;
    DL_VEC(open_kind) kinds;
    size_t first_kind, end_kind; /* the range of `kinds` being installed in this turn */
    dl_entry_state *states;      /* one for each old file */
    dl_map recorded;             /* maps a tag to the entry_list of its old files */
    bool unshare;                /* hard-linked files must be replaced by private copies */
    DL_VEC(tool) tools;
    bool change_tools;
    struct hashing *hashing; /* or NULL */

    dl_map placed; /* maps a path (lower-cased on Windows) to its placement */
    const char *last_folder;
    unsigned links_followed;
    dl_map overlaps; /* the pairs of parts whose clash has been reported */
    int64_t now;     /* the mtime given to new files */
    const char *aside_stage;
    dl_entries files; /* the new listing */
    dl_strs kept;     /* the user's files that an uninstall leaves */
};

/* Calls `function` of each kind in the current turn, and returns from the caller at the first
 * failure. */
#define CALL_KINDS(self, function, err)                                                            \
    for (size_t turn = (self)->engine->first_kind; turn < (self)->engine->end_kind; turn++) {      \
        const open_kind *kind = &(self)->engine->kinds.items[turn];                                \
        if (kind->placer->function) {                                                              \
            DL_TRY(kind->placer->function(kind->state, err));                                      \
        }                                                                                          \
    }

/* install.c */
dl_status job_claim(const job *self, bool dry_run, dl_error *err);
/* Runs `steps` with a journal, then commits or undoes them. */
dl_status job_transact(job *self, dl_status (*steps)(job *, dl_error *), dl_error *err);
dl_strs copy_strings(dl_arena *arena, const dl_strs *list);

/* plan.c: what differs between the prefix and the lock. */
/* Reads the prefix, and has each kind add its areas. */
dl_status job_open(job *self, dl_error *err);
dl_status job_find_damage(job *self, dl_error *err);
dl_status job_plan(job *self, dl_error *err);
/* Decides which areas change, and which damaged files are restored or left. Call it once the
 * sources are known. */
void job_plan_areas(job *self);

/* sources.c: the one place that looks for an artifact's bytes. */
dl_status job_find_sources(job *self, dl_error *err);
dl_status job_verify_sources(const job *self, dl_error *err);

/* hashing.c: checking digests in the background during staging. */
bool job_hashes_meanwhile(const job *self, const part *each);
dl_status job_start_hashing(const job *self, dl_error *err);
/* Waits for the background hashing and returns its result. Call it before anything staged is used,
 * and before the job ends. It may be called more than once. */
dl_status job_await_hashing(const job *self, dl_error *err);

/* tools.c: the bundle's own dlenv. */
dl_status job_plan_tools(job *self, dl_error *err);
dl_status job_install_tools(job *self, dl_error *err);
dl_status job_discard_tools(job *self, dl_error *err);

/* occupants.c: what is in the prefix already. */
dl_status job_check_same_stack(const job *self, dl_error *err);
dl_status job_check_room_is_ours(const job *self, dl_error *err);
dl_status job_refuse_link(const job *self, const char *folder, dl_error *err);
/* Fails if anything exists at `name`, below the prefix. For paths that dlenv has not recorded. */
dl_status job_require_free(const job *self, const char *name, dl_error *err);

/* preflight.c: whether this machine can take the install. */
dl_status job_check_platform(const job *self, dl_error *err);
dl_status job_check_machine(const job *self, dl_error *err);
dl_status job_check_space(const job *self, dl_error *err);
/* Checks write permission without writing, for a dry run. */
dl_status job_check_writable(const job *self, dl_error *err);
dl_status job_check_links(const job *self, dl_error *err);

/* trees.c: unpacked archives. */
dl_status job_find_trees(job *self, dl_error *err);
/* Whether the file at `path` is the same, unchanged file whose digest was last verified for the
 * part's cached tree. */
bool tree_vouches_for(const job *self, const part *each, const char *path);
/* Whether the part must be unpacked into a tree before any of its files can be read. */
bool part_is_unpacked_whole(const part *each);
/* Whether the part's unpacked tree is to be cached in the home. */
bool job_keeps_tree(const job *self, const part *each);
/* Opens the zip parts that are to be read. */
dl_status job_open_zips(const job *self, dl_error *err);
/* Unpacks the parts that need a tree and have none yet. */
dl_status job_unpack(job *self, dl_error *err);
/* Records the cached trees' new change times and their source files. Call it after hard-linking to
 * the trees' files, and flushing. */
void job_update_trees(const job *self);

/* contents.c: the bytes of a placement. */
/* One thread's buffers. */
typedef struct {
    dl_inflater *inflater;
    dl_sha256 *hash;
    char *block;
} reader;
reader reader_new(dl_arena *arena);
dl_status placement_read(const reader *buffers, const placement *each, const dl_sink *sink,
                         dl_error *err);
/* The file that holds the placement's bytes uncompressed, or NULL. */
const char *placement_source(dl_arena *arena, const placement *each);
/* Computes the digest of a file placement, if it has none yet. */
dl_status job_hash_placement(const job *self, placement *each, dl_error *err);

/* layout.c: merging the placements into one tree, in memory. */
dl_status job_lay_out(job *self, dl_error *err);
/* Sorts by path, which puts a folder before its contents. */
void job_sort_layout(job *self);

/* write.c: making many files at once. */
typedef struct {
    placement *placement;
    const char *root, *name; /* the file is written to ROOT/NAME */
} write_task;
typedef DL_VEC(write_task) write_tasks;
/* Writes the files, whose folders must exist. `meanwhile` (may be NULL) runs once the early files
 * are written. */
dl_status job_write_files(job *self, const write_tasks *tasks,
                          dl_status (*meanwhile)(job *, dl_error *), dl_error *err);

/* stage.c: the areas that change, from their placements to the swap. */
/* Stages and installs the changed areas of the kinds in the current turn. */
dl_status job_install_areas(job *self, dl_error *err);
/* Flushes the disk and builds the new listing. Call it after the last turn. */
void job_finish_areas(job *self);

/* carry.c: what is in an area already. */
/* Brings the kept files and the user's into the stage, and sets aside those that must go. With no
 * journal, it only lists them. */
dl_status job_carry_over(job *self, const area *where, dl_error *err);
/* Temporarily links the kept files into their stages; with `lend` false, removes those links. */
dl_status job_lend_kept_files(const job *self, bool lend, dl_error *err);
/* Sets the file at `path`, below the prefix, aside if the user has edited it. Call it before
 * replacing or removing a single file. */
dl_status job_save_if_edited(job *self, const char *path, dl_error *err);
/* Queues the journal step that moves the set-aside files to their permanent folder. */
void job_keep_set_aside(job *self);

/* scripts.c: the small files that dlenv writes itself. */
/* Adds the activation scripts and the lock to the scripts that the kinds have added. */
void job_add_own_scripts(job *self);
dl_status job_plan_scripts(job *self, bool *differ, dl_error *err);
dl_status job_write_scripts(job *self, dl_error *err);
/* Discards the recorded scripts that the new listing lacks. */
dl_status job_discard_scripts(job *self, dl_error *err);

#endif
