/* The channels of a request, and the artifacts that come from them. */
#include "choose.h"

#define LONGEST_LICENCE 120

static channel *find_or_add(conda_search *self, const dl_channel *where)
{
    DL_EACH (known, &self->channels) {
        const dl_place *place = &(*known)->where.place;
        if (dl_eq(place->source, where->place.source) && dl_eq(place->path, where->place.path)) {
            return *known;
        }
    }
    channel *added = DL_NEW(self->p->arena, channel);
    added->where = *where;
    DL_PUSH(self->p->arena, &self->channels, added);
    return added;
}

dl_status channels_for(conda_search *self, const char *text, bool is_listed, demand *wanted,
                       dl_error *err)
{
    planner *p = self->p;
    dl_channels named;
    DL_TRY(dl_channels_named(p->arena, p->fetcher, text, p->target->os, &named, err));
    DL_EACH (where, &named) {
        channel *each = find_or_add(self, where);
        each->is_listed |= is_listed;
        if (wanted) {
            DL_PUSH(p->arena, &wanted->channels, each);
        }
    }
    return DL_OK;
}

/* conda adds `defaults` to a list of channels, and dlenv adds conda-forge. A list with a private
 * channel is taken as complete, since the machine may be unable to reach any other. */
dl_status channels_prepare(conda_search *self, dl_error *err)
{
    bool adds_default = true;
    DL_EACH (text, &self->p->request.channels) {
        if (dl_eq_nocase(*text, DL_CHANNEL_NO_DEFAULT)) {
            adds_default = false;
        } else {
            DL_TRY(channels_for(self, *text, true, NULL, err));
        }
    }
    DL_EACH (each, &self->channels) {
        const dl_channel *where = &(*each)->where;
        bool is_base = dl_channel_is_anacondas(where) || dl_ends(where->shown, DL_CHANNEL_DEFAULT);
        adds_default &= where->is_public && !is_base;
    }
    if (adds_default || self->channels.len == 0) {
        DL_TRY(channels_for(self, DL_CHANNEL_DEFAULT, true, NULL, err));
    }
    return DL_OK;
}

dl_status channel_open(conda_search *self, channel *each, bool may_lack_list, dl_error *err)
{
    const planner *p = self->p;
    const char *subdirs[] = {self->subdir, DL_CONDA_NOARCH};
    for (size_t i = 0; !each->is_open && i < DL_COUNT(subdirs); i++) {
        DL_TRY(dl_repodata_open(p->arena, p->context, p->fetcher, &each->where, subdirs[i],
                                &each->folders[i], err));
    }
    each->is_open = true;
    if (!each->folders[0] && !each->folders[1] && !may_lack_list) {
        dl_error_set(err, DL_EUSAGE, "%s is not a conda channel: it has no noarch/repodata.json",
                     each->where.shown);
        return dl_hint(err, "check its name or address; a private one may need a login, in netrc "
                            "or with --token");
    }
    return DL_OK;
}

const char *channels_shown(const conda_search *self)
{
    dl_arena *arena = self->p->arena;
    dl_strs names = {0};
    DL_EACH (each, &self->channels) {
        if ((*each)->is_listed) {
            DL_PUSH(arena, &names, (*each)->where.shown);
        }
    }
    return dl_join(arena, &names, " or ");
}

bool channel_holds(const channel *each, const dl_artifact *artifact)
{
    const dl_place *place = &each->where.place;
    return dl_eq(artifact->source, place->source) && dl_starts(artifact->path, place->path);
}

static const char *one_line(dl_arena *arena, const char *text)
{
    if (!text) {
        return NULL;
    }
    size_t length = DL_MIN(strcspn(text, "\r\n"), LONGEST_LICENCE);
    while (length > 0 && (text[length] & 0xC0) == 0x80) {
        length--; /* do not cut inside a UTF-8 character */
    }
    return dl_printable(arena, dl_strndup(arena, text, length));
}

static dl_status adopt_local(planner *p, const char *path, dl_artifact *artifact, dl_error *err)
{
    dl_blob blob;
    DL_TRY(dl_store_adopt(p->arena, dl_fetcher_store(p->fetcher), path, artifact->sha256, NULL,
                          &blob, err));
    artifact->source = DL_SOURCE_LOCAL;
    artifact->path = artifact->file;
    artifact->sha256 = blob.sha256;
    artifact->size = blob.size;
    artifact->origin = DL_DIGEST_USER;
    return DL_OK;
}

/* Puts the file in the store, and fills in the artifact's SHA-256 and size. */
static dl_status obtain(planner *p, const char *md5, dl_artifact *artifact, dl_blob *blob,
                        dl_error *err)
{
    const char *local = dl_url_to_path(p->arena, artifact->path);
    bool had_digest = artifact->sha256 != NULL;
    if (local) {
        DL_TRY(adopt_local(p, local, artifact, err));
    }
    DL_TRY(dl_fetch_artifact(p->arena, p->fetcher, artifact, blob, err));
    if (md5 && !had_digest) {
        return plan_check_md5(artifact, blob->path, md5, err);
    }
    return DL_OK;
}

static void attach_record(planner *p, const channel *from, const dl_conda_record *record,
                          dl_artifact *artifact)
{
    dl_conda_package *made = DL_NEW(p->arena, dl_conda_package);
    made->record = dl_conda_record_copy(p->arena, record);
    made->record.file = artifact->file;
    made->record.sha256 = artifact->sha256;
    made->record.size = artifact->size;
    made->record.license = one_line(p->arena, record->license);
    made->channel = from->where.name;
    artifact->name = made->record.name = dl_lower(p->arena, record->name);
    artifact->version = made->record.version;
    artifact->license = made->record.license;
    artifact->conda = made;
}

dl_status channel_artifact(conda_search *self, const channel *from, const dl_place *place,
                           const dl_conda_record *record, dl_artifact *artifact, dl_error *err)
{
    planner *p = self->p;
    *artifact = (dl_artifact){.kind = DL_KIND_CONDA,
                              .source = place->source,
                              .file = dl_strdup(p->arena, record->file),
                              .path = place->path,
                              .sha256 = dl_strdup(p->arena, record->sha256),
                              .size = record->size,
                              .origin = DL_DIGEST_INDEX};
    if (!record->sha256 || dl_url_is_file(place->path)) {
        dl_blob blob;
        DL_TRY(obtain(p, record->md5, artifact, &blob, err));
    }
    attach_record(p, from, record, artifact);
    return DL_OK;
}

dl_status channel_fetch_loose(conda_search *self, const demand *wanted, dl_artifact *artifact,
                              dl_error *err)
{
    planner *p = self->p;
    const dl_conda_spec *spec = &wanted->spec;
    const channel *from = wanted->channels.items[0];
    dl_place place = dl_channel_place(p->arena, &from->where, spec->subdir, spec->file);
    *artifact = (dl_artifact){.kind = DL_KIND_CONDA,
                              .source = place.source,
                              .file = spec->file,
                              .path = place.path,
                              .sha256 = spec->sha256,
                              .origin = DL_DIGEST_USER};
    dl_blob blob;
    dl_conda_record record;
    dl_step(&p->context->events, "%s does not list %s as it is asked for: downloading it",
            from->where.shown, spec->file);
    DL_TRY(obtain(p, spec->md5, artifact, &blob, err));
    if (dl_package_record(p->arena, blob.path, p->target->os, &record, err) != DL_OK) {
        return dl_wrap(err, "%s is not a conda package", spec->file);
    }
    record.file = spec->file;
    record.subdir = spec->subdir;
    record.md5 = spec->md5;
    const char *fault = dl_conda_record_fault(&record);
    if (fault || !dl_eq_nocase(record.name, spec->name)) {
        return dl_fail(err, DL_EINTEGRITY, "%s %s", spec->file,
                       dl_or(fault, "holds a package of another name"));
    }
    attach_record(p, from, &record, artifact);
    return DL_OK;
}
