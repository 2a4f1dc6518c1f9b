/* Pulls an image or an artifact. Its blobs are ordinary downloads: they go into the store, use
 * several connections, and resume where an earlier run stopped. */
#include "registry.h"

#define ACCEPT                                                                                     \
    "Accept: " DL_OCI_MANIFEST ", " DL_OCI_INDEX ", " DL_DOCKER_MANIFEST ", " DL_DOCKER_INDEX

/* Reads the manifest with digest `sha256`, or by the reference's tag if that is NULL. */
static dl_status read_manifest(dl_arena *arena, dl_registry *self, const char *sha256,
                               const char **text, dl_error *err)
{
    const char *name = sha256 ? dl_format(arena, "sha256:%s", sha256) : self->reference.tag;
    remote_call call = {.headers = DL_STRS(arena, ACCEPT)};
    remote_answer answer;
    DL_TRY(registry_ask(arena, self, dl_format(arena, "manifests/%s", name), call, &answer, err));
    if (answer.status != 200) {
        return registry_refusal(self, &answer, dl_format(arena, "give the image %s", name), err);
    }
    *text = answer.body;
    if (sha256 && !dl_eq(dl_sha256_of(arena, *text, strlen(*text)), sha256)) {
        dl_error_set(err, DL_EINTEGRITY, "%s gives another manifest than %s", self->remote.label,
                     name);
        return dl_hint(err, "push the image again, or take it from another registry");
    }
    return DL_OK;
}

dl_status dl_registry_manifest(dl_arena *arena, dl_registry *self, const char *arch,
                               dl_oci_manifest *manifest, dl_error *err)
{
    const char *text = NULL;
    dl_oci_blob entry;
    DL_TRY(read_manifest(arena, self, self->reference.sha256, &text, err));
    DL_TRY(dl_oci_index_pick(arena, text, self->remote.label, NULL, arch, &entry, err));
    if (entry.sha256) {
        DL_TRY(read_manifest(arena, self, entry.sha256, &text, err));
    }
    return dl_oci_manifest_parse(arena, text, self->remote.label, manifest, err);
}

static void lend_login(const dl_registry *self, dl_fetcher *fetcher)
{
    dl_url url = self->base;
    if (self->token) {
        dl_net_add_token(dl_fetcher_net(fetcher), &url, self->token, false);
        return;
    }
    url.user = self->login.user;
    url.password = self->login.password;
    dl_net_add_named(dl_fetcher_net(fetcher), &url);
}

/* Downloads the blobs. A token lasts only minutes, so if it expires midway, gets a new one and
 * continues. */
static dl_status fetch_blobs(dl_registry *self, dl_fetcher *fetcher, const dl_artifacts *blobs,
                             dl_move *move, dl_error *err)
{
    for (;;) {
        DL_SCRATCH(scratch);
        dl_fetch_totals totals = {0};
        lend_login(self, fetcher);
        dl_status status = dl_fetch_artifacts(fetcher, blobs, &totals, err);
        move->files += totals.files;
        move->bytes += totals.bytes;
        const char *used = self->token, *text = NULL;
        dl_error same_cause;
        if (status != DL_ENETWORK || !used || totals.received == 0 ||
            read_manifest(scratch, self, self->reference.sha256, &text, &same_cause) != DL_OK ||
            self->token == used) {
            return status;
        }
    }
}

dl_status dl_registry_pull(dl_arena *arena, dl_registry *self, dl_fetcher *fetcher,
                           dl_oci_manifest *manifest, dl_move *move, dl_error *err)
{
    DL_VEC(dl_oci_blob *) blobs = {0};
    DL_PUSH(arena, &blobs, &manifest->config);
    DL_EACH (layer, &manifest->layers) {
        DL_PUSH(arena, &blobs, layer);
    }
    dl_artifacts wanted = {0};
    dl_map seen = {0};
    DL_EACH (item, &blobs) {
        dl_oci_blob *blob = *item;
        if (blob->size == 0 && dl_eq(blob->sha256, dl_sha256_of(arena, "", 0))) {
            blob->text = "";
        } else if (!dl_map_get(&seen, blob->sha256)) {
            dl_map_put(arena, &seen, blob->sha256, blob);
            const char *file = dl_format(arena, "blob-%.12s", blob->sha256);
            if (blob->title && !dl_file_name_fault(dl_path_name(blob->title))) {
                file = dl_path_name(blob->title);
            }
            DL_PUSH(arena, &wanted,
                    {.name = file,
                     .source = DL_SOURCE_URL,
                     .file = file,
                     .path = dl_format(arena, "%sblobs/sha256:%s", self->base.text, blob->sha256),
                     .sha256 = blob->sha256,
                     .size = blob->size,
                     .at_remote = true});
        }
    }
    *move = (dl_move){.digest = manifest->self.sha256};
    DL_TRY(fetch_blobs(self, fetcher, &wanted, move, err));
    move->present = wanted.len - move->files;
    DL_EACH (blob, &blobs) {
        dl_blob stored;
        DL_TRY(dl_store_find(arena, dl_fetcher_store(fetcher), (*blob)->sha256, (*blob)->size,
                             &stored, err));
        (*blob)->path = stored.path;
        if (!stored.path && !(*blob)->text) {
            dl_error_set(err, DL_EINTEGRITY, "%s gives two sizes for the blob %s",
                         self->remote.label, (*blob)->sha256);
            return dl_hint(err, "push the image again");
        }
    }
    return DL_OK;
}
