/* What the files of this module share. */
#ifndef DLENV_SRC_MIRROR_SOURCES_H
#define DLENV_SRC_MIRROR_SOURCES_H

#include "dlenv/mirror.h"
#include "dlenv/platform.h"

#define OFFICIAL_PROFILE "official"

/* hubs.c. `entry` is the source's in sources.json. */
/* Marks the mirror that the user's token is meant for, and those that take ModelScope's queries. */
void mirror_prepare_hub(dl_mirrors *mirrors, dl_source *source, const cJSON *entry);
/* Returns ModelScope's URL for the file at `path`, or NULL if `path` names no repository's file. */
const char *mirror_modelscope_url(dl_arena *arena, const dl_mirror *mirror, const char *path);

typedef struct {
    const char *source;
    dl_url url;
    const char *from;
    unsigned connections;
} given_mirror;
typedef DL_VEC(given_mirror) given_mirrors;

struct dl_mirrors {
    dl_arena *arena;
    const dl_context *context;
    const cJSON *sources, *profiles, *rules, *public_indexes; /* from catalog/mirrors */
    const char *profile; /* NULL if dlenv servers are used instead */
    DL_VEC(dl_url) servers;
    given_mirrors replacing, added; /* from --source, and from config.json */
    dl_map built;                   /* name to dl_source */
    dl_map origins;                 /* origin to dl_mirror */
    dl_source *blobs;               /* NULL until first used */
    cJSON *learned;                 /* HOME/mirrors.json */
};

void mirror_load_learned(dl_mirrors *mirrors);
/* Fills in what earlier runs learned about the mirror. */
void mirror_recall(const dl_mirrors *mirrors, dl_mirror *mirror);

typedef struct {
    const char *index; /* NULL where none is configured */
    bool from_uv;
    dl_strs extra_indexes, find_links;
    dl_route route;
} pip_settings;

/* The indexes that this machine's pip and uv use, from their variables and pip's files. */
dl_status mirror_pip_settings(dl_arena *arena, pip_settings *settings, dl_error *err);
/* Adds each "SECTION.KEY" of a pip.conf to `values`, as a dl_buf. */
void mirror_parse_pip_file(dl_arena *arena, const char *text, dl_map *values);

#endif
