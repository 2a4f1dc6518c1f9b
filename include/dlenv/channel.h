/* conda channels: where one is, and which builds of a package it has. */
#ifndef DLENV_CHANNEL_H
#define DLENV_CHANNEL_H

#include "dlenv/conda.h"
#include "dlenv/fetch.h"

#define DL_CHANNEL_DEFAULT "conda-forge"
/* Special names in a list of channels: Anaconda's own channels, and "leave out the default one". */
#define DL_CHANNEL_ANACONDA "defaults"
#define DL_CHANNEL_NO_DEFAULT "nodefaults"

typedef struct {
    dl_place place;    /* its folder; the path ends in "/", unless it is the source's root */
    const char *name;  /* as stored in a lock: "conda-forge", "lab:team/"; NULL for a URL */
    const char *shown; /* for messages */
    bool is_public;    /* one of the community's or Anaconda's, or a mirror of one */
} dl_channel;
typedef DL_VEC(dl_channel) dl_channels;

/* Whether the text names a channel by its URL or its folder. */
bool dl_channel_is_address(const char *text);
/* Lists the channels that a name, "SOURCE:PATH", a URL or a folder stands for: "defaults" is
 * several. Opens no socket. Errors are DL_EUSAGE. */
dl_status dl_channels_named(dl_arena *arena, dl_fetcher *fetcher, const char *text, dl_os os,
                            dl_channels *channels, dl_error *err);
/* Returns the channel whose folder is at `place`. */
dl_channel dl_channel_at(dl_arena *arena, dl_place place);
/* Whether its packages fall under Anaconda's terms of service. */
bool dl_channel_is_anacondas(const dl_channel *channel);
/* The place of SUBDIR/FILE. */
dl_place dl_channel_place(dl_arena *arena, const dl_channel *channel, const char *subdir,
                          const char *file);

/* Reads the record inside the package at `path`, which lacks any later patches to its channel's
 * repodata. Does not set `file`. `os` is as for dl_conda_reader_open. */
dl_status dl_package_record(dl_arena *arena, const char *path, dl_os os, dl_conda_record *record,
                            dl_error *err);

/* The repodata of one folder of a channel. It is cached in the home, with an index of where each
 * package's records are. */
typedef struct dl_repodata dl_repodata;

/* Opens the repodata, first asking a mirror whether the cached copy is current, unless the context
 * is offline. *repodata is NULL if the channel has no such folder. The arena closes it. */
dl_status dl_repodata_open(dl_arena *arena, const dl_context *context, dl_fetcher *fetcher,
                           const dl_channel *channel, const char *subdir, dl_repodata **repodata,
                           dl_error *err);
/* Opens the cached copy without asking a mirror. Returns NULL if there is none. */
dl_repodata *dl_repodata_open_kept(dl_arena *arena, const dl_store *store,
                                   const dl_channel *channel, const char *subdir);
/* Finds a package's records, those of .conda files first. A build that exists in both formats is
 * listed once, unless `both_formats` is set. */
dl_status dl_repodata_find(dl_arena *arena, const dl_repodata *repodata, const char *name,
                           bool both_formats, dl_conda_records *records, dl_error *err);
/* Locates the repodata's text, or its compressed form, in the cached file. Returns false if the
 * compressed form is wanted but was not downloaded. */
bool dl_repodata_bytes(const dl_repodata *repodata, bool compressed, dl_large_document *bytes);
/* Returns a digest that changes whenever the repodata's bytes do. */
const char *dl_repodata_version(const dl_repodata *repodata) DL_NONNULL;
/* Adds the name of every package. */
void dl_repodata_names(dl_arena *arena, const dl_repodata *repodata, dl_strs *names);
/* Locates a record's file. Returns false if the repodata points to a URL that must not be
 * followed. */
bool dl_repodata_place(dl_arena *arena, dl_fetcher *fetcher, const dl_repodata *repodata,
                       const char *file, dl_place *place);

#endif
