/* The state of one install, shared by the engine and the kinds.
 *
 * A kind says which artifacts the prefix is to hold (parts), and where each of their files goes
 * (placements). The engine compares that with the prefix's listing, stages what differs, carries
 * the user's files over, and swaps each folder in through the journal. The job owns all memory. */
#ifndef DLENV_INSTALL_JOB_H
#define DLENV_INSTALL_JOB_H

#include "dlenv/archive/zip.h"
#include "dlenv/install.h"
#include "dlenv/install/image.h"
#include "dlenv/pep/installed.h"
#include "dlenv/prefix/journal.h"
#include "dlenv/prefix/record.h"
#include "dlenv/store.h"

typedef struct job job;

/* A folder of the prefix that is staged and swapped as a whole. */
typedef struct area area;
struct area {
    const char *name; /* below the prefix */
    bool changes;     /* set by the engine when a part is added, removed or restored */
    bool frozen;      /* it stays as it is, whatever the lock says */
    bool strict;      /* a user's file in the way stops the install, instead of being set aside */
    bool adopts;      /* the folder may be there without dlenv having made it */
    bool is_users;    /* the user edits its files: an edited one stays even if its part drops it */
    /* The install runs programs in this area, and they work only at their final path. So the area
     * is swapped in before the kinds' `post_install`, not at the end. */
    bool has_post_install;
    bool is_foundation; /* its `post_install` comes before any later kind's `prepare` */
    bool has_no_links;  /* it holds no links, so its disk need not support them */
    /* The folder above `elsewhere` that the journal works in, so that `elsewhere` itself can be
     * swapped. NULL if the journal works inside `elsewhere`. */
    const char *journal_root;
    const char *elsewhere; /* the folder outside the prefix that holds its files, or NULL */
    dl_strs disposable; /* patterns, below the area, of unrecorded files that are deleted with it */

    /* Set by the engine, unless an installer has made the area in place. */
    const char *before; /* the folder with the area as it was */
    const char *stage;  /* the folder with the area as it will be */
    size_t kind;        /* the index of its kind among the open kinds */
    area *shadows;      /* keeps the files that another part's file displaced from the same path */

    /* Callbacks and their state. Each may be NULL. */
    void *state;
    /* Runs once the `early` files are staged, while the others are still being written. */
    dl_status (*derive)(void *state, dl_error *err);
    /* Runs once every placement is in its stage, the kept ones too, and may add more. */
    dl_status (*extend)(void *state, dl_error *err);
    /* Runs once the stage is complete, the user's files included. */
    dl_status (*amend)(void *state, dl_error *err);
    /* Queues the journal steps that move the staged files in, instead of the usual swap. */
    dl_status (*install)(void *state, dl_error *err);
};

typedef enum {
    PACKED_ARCHIVE, /* unpacked whole into a tree, from which its files are taken */
    PACKED_ZIP,     /* read member by member, straight into the stage */
    PACKED_CONDA,   /* like PACKED_ARCHIVE, but its tree is kept only for hard links to it */
    PACKED_PROGRAM, /* run by its kind */
    PACKED_FILE,    /* its kind reads the file */
} packing;

typedef DL_VEC(const dl_entry *) entry_list;

/* An artifact that the prefix is to hold. */
typedef struct {
    /* Set by its kind. */
    const dl_artifact *artifact;
    area *area; /* NULL where it puts no file in the prefix */
    packing packing;
    unsigned growth;   /* its usual installed size, in tenths of the artifact's size */
    const char *tag;   /* marks its files in the listing; by default, the start of its digest */
    bool installed;    /* the prefix's record lists it */
    bool yielded;      /* the user has replaced it with something else; only a repair undoes that */
    bool in_doubt;     /* the listing may be wrong about it, so its file is read if available */
    bool needs_file;   /* its file must be available, even if it is not read */
    const char *spare; /* a recorded copy of its file, below the prefix; or NULL */

    /* Set by the engine. */
    entry_list recorded; /* its files in the old listing */
    bool is_read;        /* its files are placed from its bytes, not from the listing */
    const char *path;    /* its file, where found */
    bool in_bundle;      /* that file is in a bundle, under its own name */
    bool verified;
    uint64_t size;

    /* Its contents, once it is open. One of `tree` and `zip` is set. */
    dl_arena *arena; /* one per part, since parts are unpacked in parallel */
    dl_entries entries;
    const char *tree;
    const dl_zip *zip;
    const char *cache; /* the tree's folder in the home, or NULL if the tree is temporary */
} part;

/* One entry of the finished prefix, and where its bytes come from. */
typedef struct {
    dl_entry entry; /* its path is below the prefix; the engine fills in a file's missing fields */
    const part *owner; /* or NULL */
    /* Where a file's bytes come from: one of these is set. */
    const dl_entry *member; /* one of the owner's entries */
    const char *bytes;      /* made by the kind, `entry.size` of them */
    const char *file;       /* any other file, which must have the entry's digest */
    const dl_entry *kept;   /* a file already in the prefix, reused unchanged */
    bool in_place;          /* an installer has put it there */

    const char *stated_sha256; /* the digest that the zip declares for the member, or NULL */
    bool shareable;            /* --link may make it a hard link */
    bool is_own_file;          /* `file` was made for this install, so it need not be copied */
    bool is_staged;            /* the engine has dealt with it */
    bool read_only;
    bool early;    /* its area's `derive` needs it */
    bool unlisted; /* left out of the listing, such as a folder of someone else's toolkit */
} placement;

/* A small file that dlenv writes itself, outside the areas. */
typedef struct {
    const char *path; /* below the prefix */
    const char *text;
    bool executable;
} script;

/* A kind's install callbacks, in the order in which they are called. An uninstall calls only `open`
 * and `plan`. All but `open` may be NULL. */
struct dl_placer {
    /* Adds the kind's areas. *state is passed to the other callbacks. */
    dl_status (*open)(job *self, void **state, dl_error *err);
    /* Adds the kind's parts. */
    dl_status (*choose)(void *state, dl_error *err);
    /* Examines the prefix, after the engine has scanned it for damage. Changes nothing. */
    dl_status (*plan)(void *state, dl_error *err);
    /* Runs once the parts' files are found. Checks the machine, and adds steps and scripts. */
    dl_status (*check)(void *state, dl_error *err);
    /* Runs programs. It may add parts whose `path` or `tree` it sets itself. */
    dl_status (*prepare)(void *state, dl_error *err);
    /* Adds the placements for those of the kind's areas that change. */
    dl_status (*place)(void *state, dl_error *err);
    /* Runs once the areas are in their places, if one of them `has_post_install`. It may add
     * placements. */
    dl_status (*post_install)(void *state, dl_error *err);
};

struct job {
    dl_arena *arena;
    const dl_context *context;
    const dl_install_options *options;
    const dl_lock *lock; /* empty in an uninstall */
    const char *dir;
    bool uninstalls;
    /* Set when the placements are written to an image. Then `dir` is a scratch folder and
     * `record.dir` the prefix, no program may be run, and neither `post_install` nor an area's
     * callbacks are called. */
    const dl_image_options *image;
    dl_install_report *report;

    /* The prefix as it is. */
    dl_prefix old; /* only its folder, its record and, where it can be read, its lock */
    dl_entries old_files;
    bool moved; /* the prefix was moved or copied after its files were made */

    /* The prefix as it will be. */
    dl_record record;
    dl_prefix future; /* for the activation scripts; each kind fills in what it brings */
    DL_VEC(area *) areas;
    DL_VEC(part *) parts;
    DL_VEC(script) scripts;
    DL_VEC(placement *) layout; /* sorted by path once it is complete */

    /* Paths of packages that the user installed. Those in `users` stay unless a placement needs the
     * same path; those in `evicted` are set aside. */
    dl_map users, evicted;

    dl_journal *journal;
    uint64_t returned; /* files that an uninstall put back in a folder outside the prefix */
    struct engine *engine;
};

/* Planning */

area *job_add_area(job *self, area wanted) DL_NONNULL;
part *job_add_part(job *self, part wanted) DL_NONNULL;
/* The area that holds a path below the prefix, or NULL. */
area *job_area_of(const job *self, const char *path);
/* Adds a line to the report. */
void job_add_step(const job *self, const char *format, ...) DL_PRINTF(2, 3);
/* These make a path below the prefix absolute. job_shown also converts it to this system's own
 * style, for messages. */
const char *job_path(const job *self, const char *path) DL_NONNULL;
const char *job_shown(const job *self, const char *path) DL_NONNULL;
/* Whether the old listing has anything below that folder. */
bool job_has_recorded(const job *self, const char *folder);
/* Returns the state in which the scan found an entry of the old listing. */
dl_entry_state job_state(const job *self, const dl_entry *recorded);
/* Whether a recorded file will be restored: if missing, or if changed and this is a repair. */
bool job_restores(const job *self, const dl_entry *recorded);
/* Handles a failed compatibility check, whose error is already in `err`. With --force, warns and
 * returns DL_OK; otherwise adds `remedy` as the hint, and fails. */
dl_status job_unless_forced(const job *self, const char *remedy, dl_error *err);
/* The first 16 digits of a digest. */
const char *job_tag(const job *self, const char *sha256) DL_NONNULL;

/* Placing */

/* Adds a placement. If an earlier one has the same path, the earlier one wins. A folder needs no
 * placement unless it is empty. */
dl_status job_place(job *self, placement wanted, dl_error *err);
/* Places a part's files as the old listing records them, for a part that is not read. */
dl_status job_place_recorded(job *self, const part *owner, dl_error *err);
/* Returns the placement at `path`, or NULL. */
placement *job_placement(const job *self, const char *path);
/* Reads the first `limit` bytes of a member of an open part, NUL-terminated. `size` may be NULL. */
dl_status part_read(dl_arena *arena, const part *owner, const dl_entry *member, uint64_t limit,
                    char **bytes, size_t *size, dl_error *err);
/* Lists and hashes what another program made below `root`, except bytecode. */
dl_status take_inventory(dl_arena *arena, const char *root, dl_entries *entries, dl_error *err);
/* Whether a recorded file, now at `path`, still holds what dlenv wrote. */
bool entry_is_unedited(const dl_entry *recorded, const char *path);
/* Writes a new file without flushing it; the flush at the end of staging makes it durable. */
dl_status write_staged(const char *path, const char *bytes, size_t size, bool executable,
                       dl_error *err);

/* Python's programs */

/* Returns the shebang lines that run a script with `python`, an absolute path. */
const char *python_shebang(dl_arena *arena, const char *python, bool gui) DL_NONNULL;

/* On Windows, a program is one of pip's launchers with its script appended. */
typedef struct {
    const char *python;    /* absolute */
    const char *folder;    /* where the programs go, below the prefix */
    const char *pip_wheel; /* or NULL */
    dl_buf launchers[2];   /* the console and GUI launchers, loaded on first use */
} program_maker;
dl_status job_make_program(const job *self, program_maker *maker, const dl_entry_point *point,
                           placement *program, dl_error *err);

/* Makes a command that runs the embedded Python script `asset`, ignoring the user's settings. */
dl_status job_python_command(const job *self, const char *python, const char *asset,
                             dl_command *command, dl_error *err);
/* Compiles the area's new modules that are marked `early`. */
dl_status job_compile_bytecode(const job *self, const area *where, const char *python,
                               dl_error *err);

/* Running third-party programs */

/* The prefix as it will be. */
dl_prefix job_future(const job *self);

/* Sets up a scratch folder for the command on the prefix's disk, since /tmp is often small. */
dl_status job_add_scratch(const job *self, dl_command *command, const char **scratch,
                          dl_error *err);

typedef struct {
    const char *title;
    const char *own_log; /* a file that the program writes its reasons to, or NULL */
    int also_success;    /* a second exit status that is not a failure, or 0 */
} program_notes;

/* Runs a program. A failure's error has the exit status, the end of the output, and the path of the
 * full log. Any thread may call it. */
dl_status job_run(const job *self, dl_command command, program_notes notes, dl_error *err);
/* Returns a path to the installer that ends in its real file name, which installers rely on. A file
 * from the store, named by digest, is linked or copied to such a path. */
dl_status job_installer_path(const job *self, const part *installer, const char **path,
                             dl_error *err);

#endif
