/* Sources, and the mirrors that serve them: from catalog/mirrors, config.json and the command line.
 * One thread uses a dl_mirrors at a time, and its arena owns everything that it returns. */
#ifndef DLENV_MIRROR_H
#define DLENV_MIRROR_H

#include "dlenv/net.h"

/* The built-in sources that the code refers to, each with example paths. */
#define DL_SOURCE_NVIDIA "nvidia"   /* "cuda/redist/redistrib_12.4.0.json" */
#define DL_SOURCE_PYTORCH "pytorch" /* "cu124/torch/", "cu124/torch-2.5.1+cu124-....whl" */
#define DL_SOURCE_PYPI "pypi"       /* "numpy/", "../packages/ab/cd/.../numpy-....whl" */
#define DL_SOURCE_ANACONDA                                                                         \
    "anaconda"                  /* "archive/FILE", "miniconda/FILE", "pkgs/main/linux-64/FILE" */
#define DL_SOURCE_CONDA "conda" /* "conda-forge/linux-64/repodata.json" */

/* Both have files at "[datasets/]ORG/NAME/resolve/REVISION/PATH". */
#define DL_SOURCE_HUGGINGFACE "huggingface"
#define DL_SOURCE_MODELSCOPE "modelscope"

/* The hints for errors in which Hugging Face requires a token. */
#define DL_TOKEN_HINT                                                                              \
    "set HF_TOKEN, which goes only to HF_ENDPOINT or else huggingface.co; a mirror takes --token " \
    "HOST=TOKEN"
#define DL_GATED_HINT "accept its terms on the hub's website, and " DL_TOKEN_HINT

/* What `mirror test` found. */
typedef struct {
    bool tested, reachable, ranges;
    uint64_t latency_ms, bytes_per_second;
} dl_mirror_score;

typedef struct {
    dl_url url;         /* ends in "/", unless it is a single page */
    const char *from;   /* "catalog", "pip", "uv", "config", "command line", "server" or "lock" */
    bool served;        /* it is a dlenv server, or a folder that `push` or `export` wrote */
    bool publisher;     /* its digests are the publisher's own */
    bool hides_absence; /* it answers 403 for a missing file */
    bool names_only;    /* it keeps files under their bare names */
    /* A public mirror of a source whose pages come from a private index: asked only for files. */
    bool files_only;
    unsigned connections; /* the most connections to its host at once; 0 for the default */
    /* The URL that its pages use for "../packages/", if that is not beside the index; or NULL. */
    const char *file_base;
    dl_route route;           /* pip's own connection settings, if this is pip's index */
    const char *redirects_to; /* the origin that it is known to send downloads to, or NULL */
    bool queries_files;       /* its file URLs use ModelScope's query form */
    /* The user's token for this hub, and the name of a cookie that must carry it too; or NULL. */
    const char *token, *token_cookie;
    bool files_seen;     /* a file has been requested from it, so `redirects_to` is known */
    bool files_seen_now; /* a file has been requested from it in this run */
    dl_mirror_score score;
} dl_mirror;

typedef struct {
    const char *name;
    const char *about;
    bool built_in;
    bool replaced;      /* by --source or a dlenv server */
    bool served;        /* its mirrors are dlenv servers */
    bool flat_pages;    /* some mirrors list "cu124/" flat, and lack "cu124/torch/" */
    bool hides_absence; /* any mirror of it may answer 403 for a missing file */
    /* A link on its pages with this path prefix belongs to the source, on any host; or NULL. */
    const char *link_root;
    dl_strs probes;              /* paths for `mirror test`, which uses the first that exists */
    DL_VEC(dl_mirror *) mirrors; /* in the order to try them */
} dl_source;

typedef struct {
    /* --mirror: a profile, a folder, or comma-separated server URLs; NULL to use config.json's. */
    const char *choice;
    dl_strs sources; /* --source: each NAME=URL */
} dl_mirror_options;

typedef struct dl_mirrors dl_mirrors;

/* Opens no socket. Bad options are DL_EUSAGE. */
dl_status dl_mirrors_open(dl_arena *arena, const dl_context *context,
                          const dl_mirror_options *options, dl_mirrors **mirrors, dl_error *err);
/* The profile's name, or the server's URL. */
const char *dl_mirrors_choice(const dl_mirrors *mirrors) DL_NONNULL;
dl_strs dl_mirrors_profiles(const dl_mirrors *mirrors);
/* The built-in sources, then the user's own. */
dl_strs dl_mirrors_names(const dl_mirrors *mirrors);
/* An unknown name is DL_EUSAGE. */
dl_status dl_mirrors_source(dl_mirrors *mirrors, const char *name, const dl_source **source,
                            dl_error *err);
/* Whether --source or a dlenv server replaces the source's own mirrors. */
bool dl_mirrors_is_replaced(const dl_mirrors *mirrors, const char *name);
/* Lists the other places that this machine's pip or uv is configured to search: its extra indexes,
 * each as a source that dl_mirrors_names omits, and its find-links. Lists none if the source `pypi`
 * is replaced. */
dl_status dl_mirrors_configured(dl_mirrors *mirrors, dl_strs *sources, dl_strs *find_links,
                                dl_error *err);
/* Returns the URL at which a mirror serves a path, or NULL if the path is malformed. */
const char *dl_mirror_url(dl_arena *arena, const dl_mirror *mirror, const char *path);

/* Returns the source through which the servers of --mirror serve files by digest. It has no mirrors
 * if --mirror is a profile. */
const dl_source *dl_mirrors_blobs(dl_mirrors *mirrors) DL_NONNULL;
/* The mirror that serves whole URLs of this origin, for the source "url". */
dl_mirror *dl_mirrors_of_origin(dl_mirrors *mirrors, const char *origin);

/* The dl_mirrors_learn_* functions also save what they learn in the home, if it is writable. */
void dl_mirrors_learn_file_base(dl_mirrors *mirrors, dl_mirror *mirror, const char *file_base);
/* `url` is the final URL of a request for one of the mirror's files. Only the first call of a run
 * for each mirror has an effect. */
void dl_mirrors_learn_redirect(dl_mirrors *mirrors, dl_mirror *mirror, const char *url);
void dl_mirrors_learn_score(dl_mirrors *mirrors, dl_mirror *mirror, const dl_mirror_score *score);

/* Checks what a user gave as a source's name, or as a mirror's URL or folder. DL_EUSAGE if bad. */
dl_status dl_source_name(dl_arena *arena, const char *text, const char **name, dl_error *err);
dl_status dl_mirror_base(dl_arena *arena, const char *text, dl_url *url, dl_error *err);

/* Returns the chosen profile's settings as a configuration file for "pip", "uv" or "conda". */
dl_status dl_mirrors_tool_config(dl_arena *arena, dl_mirrors *mirrors, const char *tool,
                                 const char **text, dl_error *err);

/* Who can publish on an index. */
typedef enum {
    DL_INDEX_PRIVATE, /* any that catalog/mirrors does not know */
    DL_INDEX_VENDOR,  /* public, with one maker's packages */
    DL_INDEX_PYPI,    /* PyPI or a public mirror of it: anyone */
} dl_index_kind;

dl_index_kind dl_mirrors_index_kind(const dl_mirrors *mirrors, const char *url);

/* A file or page, as a lock names it. */
typedef struct {
    const char *source;
    const char *path;
} dl_place;

/* Converts a URL below any known mirror to a place. For any other URL, returns false and leaves
 * *place unchanged. */
bool dl_mirrors_recognise(dl_arena *arena, dl_mirrors *mirrors, const dl_url *url, dl_place *place);

typedef struct {
    const dl_source *source;
    dl_mirror *mirror; /* the one that served the page; NULL if it is no longer listed */
    const char *base;  /* that mirror's URL */
} dl_page_origin;

/* Converts a link on a source's page to a place. Returns false if it must not be followed. */
bool dl_mirrors_place_link(dl_arena *arena, dl_mirrors *mirrors, const dl_page_origin *page,
                           const dl_url *link, dl_place *place);

#endif
