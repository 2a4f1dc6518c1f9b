/* Model hubs: which files a repository has, and which of them to take. The arena owns every result.
 */
#ifndef DLENV_HUB_H
#define DLENV_HUB_H

#include "dlenv/fetch.h"
#include "dlenv/fetch/import.h"

/* The size limit for a file listed without a SHA-256, which locking has to download and hash. */
#define DL_HUB_LARGEST_PLAIN_FILE (64 * DL_MIB)

typedef struct {
    const char *source; /* DL_SOURCE_HUGGINGFACE or DL_SOURCE_MODELSCOPE */
    bool is_dataset;
    const char *name;     /* "ORG/NAME" */
    const char *revision; /* a branch, tag or commit; NULL for the default branch */
} dl_hub_spec;

/* Reads "[hf:|ms:][datasets/]ORG/NAME[@REV]". Errors are DL_EUSAGE. */
dl_status dl_hub_spec_parse(dl_arena *arena, const char *text, bool is_dataset, dl_hub_spec *spec,
                            dl_error *err);
/* Returns the shortest text that parses back to the spec, given the same `is_dataset`. */
const char *dl_hub_spec_text(dl_arena *arena, const dl_hub_spec *spec) DL_NONNULL;
/* Returns the spec's revision, else its hub's default branch. */
const char *dl_hub_revision(const dl_hub_spec *spec) DL_NONNULL;
/* Splits "[ORG/NAME:]PATTERN", and returns the pattern. *name is NULL if there is no ORG/NAME. */
const char *dl_hub_split_pattern(dl_arena *arena, const char *text, const char **name) DL_NONNULL;
bool dl_is_hub_source(const char *source);

/* A gated repository may withhold both digests. */
typedef struct {
    const char *path; /* as the hub sent it, not yet validated */
    uint64_t size;
    const char *sha256;  /* or NULL */
    const char *git_oid; /* the git object ID of a file that has no SHA-256; or NULL */
} dl_hub_file;
typedef DL_VEC(dl_hub_file) dl_hub_files;

typedef enum {
    DL_HUB_PUBLIC,
    DL_HUB_GATED,
    DL_HUB_PRIVATE,
    DL_HUB_UNSTATED, /* it may be gated or private */
} dl_hub_access;

typedef struct {
    dl_hub_spec spec;
    const char *id; /* the hub's own name for it, which differs after a rename */
    /* NULL if there is no such repository or revision. ModelScope reports no commit, so there this
     * is derived from the files' contents. */
    const char *commit;
    const char *license; /* or NULL */
    dl_hub_access access;
    dl_hub_files files; /* sorted by path */
} dl_hub_repo;
typedef DL_VEC(dl_hub_repo) dl_hub_repos;

/* Asks the hub for a repository's files. Offline, a listing saved in the home is used too. */
dl_status dl_hub_list(dl_arena *arena, const dl_context *context, dl_fetcher *fetcher,
                      const dl_hub_spec *spec, dl_hub_repo *repo, dl_error *err);
/* Returns the revision to request files by: the commit, or on ModelScope the spec's revision. */
const char *dl_hub_pin(const dl_hub_repo *repo) DL_NONNULL;
/* A file's path in its source, as a lock has it. */
const char *dl_hub_file_path(dl_arena *arena, const dl_hub_repo *repo, const char *path) DL_NONNULL;
/* The reverse of dl_hub_file_path; the spec's revision is set to the dl_hub_pin. Returns false for
 * any other path. */
bool dl_hub_parse_file_path(dl_arena *arena, const dl_place *place, dl_hub_spec *spec,
                            const char **path);
/* Returns NULL if there is no such file. */
const dl_hub_file *dl_hub_find_file(const dl_hub_files *files, const char *path);
/* Merges two lists, sorted by path. Where both have a path, the file from `first` is kept. */
dl_hub_files dl_hub_files_joined(dl_arena *arena, const dl_hub_files *first,
                                 const dl_hub_files *second);

/* Sets the SHA-256 of each of `files` that has only a git object ID. Files whose SHA-256 the home
 * has not recorded are downloaded into the store, and checked against that ID. */
dl_status dl_hub_find_digests(dl_arena *arena, dl_fetcher *fetcher, const dl_hub_repo *repo,
                              dl_hub_files *files, dl_error *err);

/* These parse one page of a Hugging Face or ModelScope listing, and add its files. A bad page is
 * DL_ENETWORK. */
dl_status dl_hub_read_tree(dl_arena *arena, const char *body, dl_hub_files *files, dl_error *err);
dl_status dl_hub_read_modelscope(dl_arena *arena, const char *body, dl_hub_files *files,
                                 dl_strs *folders, dl_error *err);

/* Serialises a listing, for saving in the home. */

const char *dl_hub_repo_text(dl_arena *arena, const dl_hub_repo *repo) DL_NONNULL;
/* Parses dl_hub_repo_text's output. Modifies `text`, and the result points into it. Leaves
 * repo->spec alone. Returns false for damaged text. */
bool dl_hub_repo_parse(dl_arena *arena, char *text, dl_hub_repo *repo);
/* Describes a locked model or data set as a repository with only its locked files. The result
 * points into the lock. */
dl_hub_repo dl_hub_repo_of(dl_arena *arena, const dl_file_set *set);
/* Saves a listing of each of the lock's repositories, whose files the store must have. */
void dl_hub_note_lock(dl_store *store, const dl_lock *lock);
bool dl_hub_recall(dl_arena *arena, const dl_store *store, const dl_hub_spec *spec,
                   dl_hub_repo *repo);

/* Importing from huggingface_hub. `dir` may be its home, its cache, or one repository in that
 * cache. */
/* Adds the paths that belong to huggingface_hub: `dir` itself, or paths below it. */
void dl_hub_cache_parts(dl_arena *arena, const char *dir, dl_strs *parts);
/* Adopts the snapshots in `dir`, if any, and adds each file to `imports`, even a damaged one. */
dl_status dl_hub_import(dl_arena *arena, const dl_context *context, dl_store *store,
                        const char *dir, dl_imports *imports, dl_error *err);

/* The forms of weights, the most useful first. */
typedef enum {
    DL_WEIGHTS_SAFETENSORS,
    DL_WEIGHTS_PICKLE,
    DL_WEIGHTS_GGUF,
    DL_WEIGHTS_ONNX,
    DL_WEIGHTS_KERAS,
    DL_WEIGHTS_FLAX,
    DL_WEIGHTS_OPENVINO,
    DL_WEIGHTS_TFLITE,
    DL_WEIGHTS_COREML,
    DL_WEIGHTS_RUST,
    DL_NO_WEIGHTS,
} dl_weights_form;

dl_weights_form dl_weights_form_of(const char *path);
/* Moves the files that duplicate a model's weights in another format from `files` to `others`. */
void dl_weights_keep_one_form(dl_arena *arena, dl_hub_files *files, dl_hub_files *others);
/* Returns one path for each GGUF model in `files`, skipping later shards and mmproj projectors. */
dl_strs dl_weights_gguf_choices(dl_arena *arena, const dl_hub_files *files);

#endif
