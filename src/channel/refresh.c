/* Bringing the home's copy of some repodata up to date. */
#include "kept.h"

#define PLAIN_FILE "repodata.json"
#define COMPRESSED_FILE PLAIN_FILE ".zst"
#define LARGEST_BODY DL_GIB

typedef struct {
    dl_arena *arena;
    const dl_context *context;
    dl_fetcher *fetcher;
    const dl_channel *channel;
    const char *subdir;
} folder;

static const char *absence_key(const folder *self)
{
    return dl_format(self->arena, "no %s", repodata_key(self->arena, self->channel, self->subdir));
}

static dl_status ask(dl_arena *arena, const folder *self, const char *file, bool head,
                     dl_reply *reply, dl_error *err)
{
    dl_place place = dl_channel_place(arena, self->channel, self->subdir, file);
    dl_get get = {place.source, place.path, .head = head, .unkept = true, .limit = LARGEST_BODY};
    return dl_fetch_get(arena, self->fetcher, &get, reply, err);
}

static bool is_current(const folder *self, const repodata_origin *kept)
{
    DL_SCRATCH(scratch);
    dl_reply reply;
    dl_error ignored; /* the download that follows will report any error */
    return kept->validator && ask(scratch, self, kept->file, true, &reply, &ignored) == DL_OK &&
           reply.presence == DL_FOUND && dl_eq(reply.mirror, kept->mirror) &&
           dl_eq(reply.validator, kept->validator);
}

/* Tries the compressed file, then the plain one. Some servers that lack the compressed file answer
 * with an error or an HTML page, so its magic number is checked. */
static dl_status download(dl_arena *arena, const folder *self, const char **file, dl_reply *reply,
                          dl_error *err)
{
    *file = COMPRESSED_FILE;
    dl_status status = ask(arena, self, *file, false, reply, err);
    if (status == DL_OK && reply->presence == DL_FOUND && reply->size >= 4 &&
        memcmp(reply->body, "\x28\xB5\x2F\xFD", 4) == 0) {
        return DL_OK;
    }
    DL_TRY(dl_check_interrupt(err));
    *file = PLAIN_FILE;
    return ask(arena, self, *file, false, reply, err);
}

static dl_status renew(const folder *self, dl_repodata **repodata, dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_store *store = dl_fetcher_store(self->fetcher);
    repodata_origin origin = {0};
    dl_reply reply;
    DL_TRY(download(scratch, self, &origin.file, &reply, err));
    if (reply.presence != DL_FOUND) {
        dl_store_put_document(store, absence_key(self),
                              &(dl_document){dl_json_new(scratch), "", 0});
        *repodata = NULL;
        return DL_OK;
    }
    origin.sha256 = dl_sha256_of(scratch, reply.body, reply.size);
    origin.validator = reply.validator;
    origin.mirror = reply.mirror;
    origin.url = dl_strndup(scratch, reply.url, strcspn(reply.url, "?#"));
    if (dl_eq(reply.source, DL_SOURCE_URL)) {
        origin.url = reply.path; /* the path has a token's variable, not its value */
    }
    const repodata_origin *before = *repodata ? &(*repodata)->origin : NULL;
    if (before && dl_eq(before->sha256, origin.sha256) && dl_eq(before->mirror, origin.mirror) &&
        dl_eq(before->validator, origin.validator)) {
        return DL_OK;
    }
    if (*repodata) {
        /* Windows cannot replace an open file. */
        DL_TRY(dl_file_close((*repodata)->document.file, err));
    }
    if (repodata_keep(store, self->channel, self->subdir, &origin, &reply, err) != DL_OK) {
        if (err->status == DL_EINTEGRITY) {
            return dl_hint(err,
                           "check the channel's address and your login, or try another mirror");
        }
        return dl_hint(err, "a channel's list is kept in the home: give a --home with room for it");
    }
    *repodata = dl_repodata_open_kept(self->arena, store, self->channel, self->subdir);
    if (!*repodata) {
        dl_error_set(err, DL_EFAIL, "the list of %s/%s was removed as soon as it was written",
                     self->channel->shown, self->subdir);
        return dl_hint(err, "run the command again");
    }
    return DL_OK;
}

static bool is_on_this_machine(const folder *self)
{
    const dl_place *place = &self->channel->place;
    const dl_source *source = NULL;
    dl_error ignored;
    if (dl_eq(place->source, DL_SOURCE_URL)) {
        return dl_url_is_file(place->path);
    }
    return dl_mirrors_source(dl_fetcher_mirrors(self->fetcher), place->source, &source, &ignored) ==
               DL_OK &&
           dl_url_is_file(source->mirrors.items[0]->url.text);
}

dl_status dl_repodata_open(dl_arena *arena, const dl_context *context, dl_fetcher *fetcher,
                           const dl_channel *channel, const char *subdir, dl_repodata **repodata,
                           dl_error *err)
{
    folder self = {arena, context, fetcher, channel, subdir};
    const dl_store *store = dl_fetcher_store(fetcher);
    *repodata = dl_repodata_open_kept(arena, store, channel, subdir);
    if (context->offline && !is_on_this_machine(&self)) {
        dl_document absence;
        if (*repodata || dl_store_get_document(arena, store, absence_key(&self), &absence)) {
            return DL_OK;
        }
        dl_error_set(
            err, DL_ENETWORK,
            "the list of the channel %s/%s is not in the home, and --offline forbids asking",
            channel->shown, subdir);
        return dl_hint(err, "run the same command once without --offline");
    }
    if (*repodata && is_current(&self, &(*repodata)->origin)) {
        return DL_OK;
    }
    dl_step(&context->events, "Reading the channel %s/%s", channel->shown, subdir);
    return renew(&self, repodata, err);
}
