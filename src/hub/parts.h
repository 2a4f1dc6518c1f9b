/* Helpers shared by the files of src/hub. */
#ifndef DLENV_SRC_HUB_PARTS_H
#define DLENV_SRC_HUB_PARTS_H

#include "dlenv/hub.h"

/* Each fills in `repo`, whose `spec` the caller has set. */
dl_status huggingface_list(dl_arena *arena, dl_fetcher *fetcher, dl_hub_repo *repo, dl_error *err);
dl_status modelscope_list(dl_arena *arena, dl_fetcher *fetcher, dl_hub_repo *repo, dl_error *err);

/* listing.c */
/* Percent-encodes "/" too. */
const char *hub_encode(dl_arena *arena, const char *text);
dl_status hub_parse_json(dl_arena *arena, const char *body, cJSON **json, dl_error *err);
dl_status hub_check_count(const dl_hub_files *files, dl_error *err);
void hub_sort_files(dl_hub_files *files);
/* Returns a copy of the licence, or NULL if it is empty, too long or not printable ASCII. */
const char *hub_license(dl_arena *arena, const char *text);

/* notes.c */
/* Caches the listing under both its revision and its commit. */
void hub_note_repo(dl_store *store, const dl_hub_repo *repo);
void hub_note_digest(dl_store *store, const char *git_oid, const char *sha256);
/* Returns the SHA-256 noted for this git object id, or NULL. */
const char *hub_recall_digest(dl_arena *arena, const dl_store *store, const char *git_oid);

#endif
