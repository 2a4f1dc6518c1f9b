/* Where an artifact's bytes come from: the bundle, else the prefix's own copy, else an earlier
 * bundle, else the store. */
#include "engine.h"

static bool has_size(const char *path, const dl_artifact *artifact)
{
    dl_stat info = dl_stat_path(path);
    return info.kind == DL_REGULAR && (artifact->size == 0 || info.size == artifact->size);
}

static void take(part *each, const char *path, bool in_bundle)
{
    each->path = path;
    each->size = dl_stat_path(path).size;
    each->in_bundle = in_bundle;
}

/* Whether the install is to use the part's file. */
static bool is_used(const part *each)
{
    return each->needs_file || (each->is_read && !each->tree);
}

/* Uses the bundle's file if its checksum list has the artifact; an update bundle omits some.
 * job_verify_sources checks the file later. */
static void look_in_bundle(const job *self, const dl_map *listed, part *each)
{
    const char *name = dl_bundle_path(self->arena, each->artifact);
    if (self->options->bundle && dl_eq(dl_map_get(listed, name), each->artifact->sha256)) {
        take(each, dl_path_join(self->arena, self->options->bundle->dir, name), true);
    }
}

/* Uses the file at `path` if the part has none yet. No later step verifies such a file, so it is
 * hashed here if it will be used. */
static void look_at(const job *self, part *each, const char *path, bool in_bundle)
{
    dl_error err;
    if (each->path || !has_size(path, each->artifact)) {
        return;
    }
    if (is_used(each) && dl_require_digest(path, each->artifact->sha256, &err) != DL_OK) {
        dl_warn(&self->context->events, "%s", err.message);
        return;
    }
    take(each, path, in_bundle);
    each->verified = is_used(each);
}

static dl_status look(const job *self, const dl_map *listed, part *each, dl_error *err)
{
    const dl_artifact *artifact = each->artifact;
    look_in_bundle(self, listed, each);
    if (each->spare) {
        look_at(self, each, dl_prefix_locate(self->arena, &self->old, each->spare), false);
    }
    DL_EACH (dir, &self->record.bundles) {
        look_at(self, each, dl_path_join(self->arena, *dir, dl_bundle_path(self->arena, artifact)),
                true);
    }
    if (each->path) {
        return DL_OK;
    }
    dl_blob blob = {0};
    DL_TRY(dl_store_find(self->arena, self->engine->store, artifact->sha256, artifact->size, &blob,
                         err));
    if (blob.path) {
        take(each, blob.path, false);
    }
    return DL_OK;
}

/* The path of the installed part's first changed or missing file, or NULL. */
static const char *first_damage(const job *self, const part *each)
{
    DL_EACH (entry, &each->recorded) {
        if (job_state(self, *entry) != DL_INTACT) {
            return (*entry)->path;
        }
    }
    return NULL;
}

static const char *describe_missing(const job *self, const part *each)
{
    const char *damaged = each->installed ? first_damage(self, each) : NULL;
    if (!damaged) {
        return each->artifact->file;
    }
    return dl_format(self->arena, "%s, since %s has changed or gone", each->artifact->file,
                     damaged);
}

static dl_status report_missing(const job *self, const dl_strs *missing, dl_error *err)
{
    dl_buf text = {.arena = self->arena};
    const dl_strs *bundles = &self->record.bundles;
    dl_buf_printf(&text, "these files are not in the store of %s", self->context->home);
    if (bundles->len > 0) {
        dl_buf_printf(&text, ", nor in %s", dl_join(self->arena, bundles, " or "));
    }
    dl_buf_putc(&text, ':');
    dl_list_names(&text, "missing", missing);
    dl_error_set(err, DL_EINTEGRITY, "%s", text.data);
    if (self->options->repair) {
        return dl_hint(err, "name a bundle that has them: `dlenv repair BUNDLE --prefix %s`",
                       dl_quote_sh(self->arena, self->dir));
    }
    if (self->options->bundle) {
        return dl_hint(err, "this bundle is an update: name the one it builds on with --base");
    }
    return dl_hint(err, "`dlenv fetch --lock FILE` downloads them, and `dlenv import` takes them "
                        "from a folder");
}

dl_status job_find_sources(job *self, dl_error *err)
{
    dl_map listed = {0};
    dl_strs missing = {0};
    if (self->options->bundle) {
        DL_EACH (sum, &self->options->bundle->sums) {
            dl_map_put(self->arena, &listed, sum->path, sum->sha256);
        }
    }
    DL_EACH (item, &self->parts) {
        part *each = *item;
        DL_TRY(look(self, &listed, each, err));
        if (each->path || !is_used(each)) {
            continue;
        }
        if (each->installed && !self->options->repair) {
            each->is_read = false; /* files that the user deleted must not block an update */
        } else {
            DL_PUSH(self->arena, &missing, describe_missing(self, each));
        }
    }
    if (!missing.len) {
        return DL_OK;
    }
    return report_missing(self, &missing, err);
}

static dl_status check_sizes(const job *self, dl_error *err)
{
    DL_EACH (item, &self->parts) {
        const part *each = *item;
        const dl_artifact *artifact = each->artifact;
        if (each->path && dl_is_file(each->path) && !has_size(each->path, artifact)) {
            dl_error_set(err, DL_EINTEGRITY, "%s has %" PRIu64 " bytes, but the lock says %" PRIu64,
                         each->path, each->size, artifact->size);
            return dl_hint(err, "copy that file again from where the bundle was made");
        }
    }
    return DL_OK;
}

/* Whether the digest is checked later: while an archive is unpacked, or in the background. */
static bool is_hashed_later(const job *self, const part *each)
{
    if (part_is_unpacked_whole(each)) {
        return is_used(each) && !self->options->dry_run;
    }
    return job_hashes_meanwhile(self, each);
}

/* Whether bundle verification may skip the part's file. A file that is not read cannot corrupt the
 * install, and hashing it would make a small update as slow as hashing the whole bundle. */
static bool needs_no_hash(const job *self, const part *each)
{
    if (each->installed && !each->is_read) {
        return true;
    }
    return is_hashed_later(self, each) || (each->tree && tree_vouches_for(self, each, each->path));
}

static dl_status verify_bundle(const job *self, dl_error *err)
{
    const dl_bundle *bundle = self->options->bundle;
    dl_map unhashed = {0};
    dl_findings findings;
    DL_EACH (item, &self->parts) {
        part *each = *item;
        const char *name = dl_bundle_path(self->arena, each->artifact);
        if (!dl_eq(each->path, dl_path_join(self->arena, bundle->dir, name))) {
            continue;
        }
        if (has_size(each->path, each->artifact) && needs_no_hash(self, each)) {
            dl_map_put(self->arena, &unhashed, name, each);
        } else {
            each->verified = true;
        }
    }
    DL_TRY(dl_bundle_verify(self->arena, self->context, bundle,
                            &(dl_verify_options){.unhashed = &unhashed}, &findings, err));
    return check_sizes(self, err);
}

static dl_status verify_one(void *user, size_t index, dl_error *err)
{
    const job *self = user;
    part *each = self->parts.items[index];
    if (each->verified || !is_used(each) || is_hashed_later(self, each)) {
        return DL_OK;
    }
    each->verified = true;
    return dl_require_digest(each->path, each->artifact->sha256, err);
}

dl_status job_verify_sources(const job *self, dl_error *err)
{
    if (self->options->bundle) {
        DL_TRY(verify_bundle(self, err));
    }
    DL_TRY(dl_parallel(self->parts.len, dl_cpu_count(), verify_one, (void *)self, err));
    return job_start_hashing(self, err);
}
