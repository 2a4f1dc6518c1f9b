/* Working out what a bundle's folder lacks. */
#include "draft.h"

#include "hashing.h"

#define SPARE_ROOM DL_MIB /* for the file lists, and file system metadata */

static void add_artifacts(dl_draft *draft, dl_artifacts *omitted)
{
    const dl_bundle_options *options = draft->options;
    dl_map across = {0};
    for (size_t i = 0; options->since && i < options->since->artifacts.len; i++) {
        const dl_artifact *earlier = &options->since->artifacts.items[i];
        if (!dl_is_build_input(earlier)) {
            dl_map_put(draft->arena, &across, earlier->sha256, draft);
        }
    }
    DL_EACH (artifact, &options->lock->artifacts) {
        if (dl_map_get(&across, artifact->sha256) && !dl_is_build_input(artifact)) {
            DL_PUSH(draft->arena, omitted, *artifact);
            dl_map_put(draft->arena, &draft->omitted, artifact->sha256, artifact);
        } else {
            DL_PUSH(draft->arena, &draft->files,
                    (dl_draft_file){.part.path = dl_bundle_path(draft->arena, artifact),
                                    .artifact = artifact,
                                    .sha256 = artifact->sha256,
                                    .size = artifact->size});
        }
    }
}

/* Adds the artifacts of all the fleet's locks. A file that several locks share is added once. */
static dl_status add_fleets_artifacts(dl_draft *draft, dl_error *err)
{
    dl_arena *arena = draft->arena;
    const char *arch_of[2] = {NULL, NULL}; /* indexed by dl_os */
    dl_map digests = {0};
    DL_EACH (file, &draft->files) {
        dl_map_put(arena, &digests, file->part.path, file->sha256);
    }
    DL_EACH (lock, &draft->options->fleet) {
        const char *arch = arch_of[lock->target.os];
        if (arch && !dl_eq(arch, lock->target.arch)) {
            dl_error_set(err, DL_EUSAGE, "one bundle cannot carry dlenv for both %s and %s", arch,
                         lock->target.arch);
            return dl_hint(err, "make a bundle for each processor; they would share few files");
        }
        arch_of[lock->target.os] = lock->target.arch;
        DL_EACH (artifact, &lock->artifacts) {
            const char *path = dl_bundle_path(arena, artifact);
            const char *known = dl_map_get(&digests, path);
            if (known && !dl_eq(known, artifact->sha256)) {
                dl_error_set(err, DL_EUSAGE, "two of the locks have different files called %s",
                             path);
                return dl_hint(err, "make a bundle for each of those groups of machines");
            }
            if (!known) {
                dl_map_put(arena, &digests, path, artifact->sha256);
                DL_PUSH(arena, &draft->files,
                        (dl_draft_file){.part.path = path,
                                        .artifact = artifact,
                                        .sha256 = artifact->sha256,
                                        .size = artifact->size});
            }
        }
    }
    return DL_OK;
}

/* Maps each path that earlier runs wrote, or meant to write, to its line in SHA256SUMS or the
 * "incomplete" marker. No other file is ever removed. */
static dl_map own_paths(dl_arena *arena, const char *dir)
{
    static const char *const lists[] = {DL_BUNDLE_SUMS, DL_BUNDLE_INCOMPLETE};
    dl_map own = {0};
    dl_map_put(arena, &own, DL_LOCK_FILE, dir);
    for (size_t i = 0; i < DL_COUNT(lists); i++) {
        char *text = NULL;
        dl_error unreadable;
        if (dl_read_file(arena, dl_path_join(arena, dir, lists[i]), DL_BUNDLE_LARGEST_LIST, &text,
                         NULL, &unreadable) != DL_OK ||
            !strstr(text, "  " DL_LOCK_FILE)) {
            continue; /* unreadable, or not written by dlenv */
        }
        dl_map_put(arena, &own, lists[i], dir);
        dl_map_put(arena, &own, DL_BUNDLE_SIGNATURE, dir);
        dl_strs lines = dl_lines(arena, text);
        DL_EACH (line, &lines) {
            if (strstr(*line, "  ")) {
                dl_map_put(arena, &own, strstr(*line, "  ") + 2, *line);
            }
        }
    }
    return own;
}

/* Keeps the files that an earlier run added with --include: the folder may hold the only copy. */
static dl_status keep_includes(dl_draft *draft, const dl_strs *replaced, dl_error *err)
{
    dl_arena *arena = draft->arena;
    const char *folder = dl_path_join(arena, draft->options->dir, DL_BUNDLE_EXTRAS);
    if (!dl_is_dir(folder)) {
        return DL_OK;
    }
    dl_map own = own_paths(arena, draft->options->dir);
    dl_tree tree = {0};
    DL_TRY(dl_walk(arena, folder, &tree, err));
    DL_EACH (entry, &tree) {
        const char *path = dl_path_join(arena, DL_BUNDLE_EXTRAS, entry->path);
        const char *file = dl_path_join(arena, folder, entry->path), *line = dl_map_get(&own, path);
        const char *top = dl_strndup(arena, entry->path, strcspn(entry->path, "/"));
        char digest[DL_SHA256_HEX];
        if (!line || entry->stat.kind == DL_DIRECTORY ||
            dl_strs_has(replaced, dl_lower(arena, top))) {
            continue;
        }
        DL_TRY(dl_hash_file(file, NULL, digest, err));
        const char *listed = dl_strndup(arena, line, strcspn(line, " "));
        if (dl_is_sha256(listed) && !dl_eq(listed, digest)) {
            dl_error_set(err, DL_EINTEGRITY, "%s has changed since it was included", file);
            return dl_hint(err, "--include it again, or delete it");
        }
        DL_PUSH(arena, &draft->files,
                (dl_draft_file){.part = {path, .from = file},
                                .sha256 = dl_strdup(arena, digest),
                                .size = dl_stat_path(file).size});
    }
    return DL_OK;
}

/* Returns the bundle path of an included file. If the file system ignores letter case and the file
 * is already there, its existing spelling is kept. */
static const char *include_path(const dl_draft *draft, const char *name)
{
    dl_arena *arena = draft->arena;
    const char *folder = dl_path_join(arena, draft->options->dir, DL_BUNDLE_EXTRAS);
    const char *wanted = dl_path_join(arena, folder, name);
    dl_strs names = {0};
    dl_error absent;
    if (dl_exists(wanted) && dl_list_dir(arena, folder, &names, &absent) == DL_OK &&
        !dl_strs_has(&names, name)) {
        DL_EACH (other, &names) {
            if (dl_path_is_inside(dl_path_join(arena, folder, *other), wanted)) {
                return dl_path_join(arena, DL_BUNDLE_EXTRAS, *other);
            }
        }
    }
    return dl_path_join(arena, DL_BUNDLE_EXTRAS, name);
}

static dl_status add_included_folder(dl_arena *arena, const char *folder, const char *place,
                                     dl_parts *parts, dl_error *err)
{
    dl_tree tree = {0};
    dl_map taken = {0};
    DL_TRY(dl_walk(arena, folder, &tree, err));
    DL_EACH (entry, &tree) {
        const char *file = dl_path_join(arena, folder, entry->path);
        if (entry->stat.kind == DL_DIRECTORY || dl_is_litter(entry->path)) {
            continue;
        }
        const char *fault = dl_set_path_fault(entry->path);
        if (!fault && dl_set_clash(arena, &taken, entry->path)) {
            fault = "is another's, letter case aside";
        }
        if (!fault && !dl_is_file(file)) {
            fault = "leads to no file";
        }
        if (fault) {
            dl_error_set(err, DL_EUSAGE, "cannot include %s: its path %s",
                         dl_printable(arena, file), fault);
            return dl_hint(err, "rename or move it, or pack the folder with tar and include that");
        }
        DL_PUSH(arena, parts,
                (dl_part){dl_path_join(arena, place, entry->path), .from = file,
                          .executable = dl_stat_path(file).executable});
    }
    if (taken.len == 0) {
        return dl_fail(err, DL_EUSAGE, "cannot include %s: it has no file", folder);
    }
    return DL_OK;
}

static dl_status add_includes(dl_draft *draft, dl_parts *parts, dl_error *err)
{
    dl_strs names = {0};
    DL_EACH (path, &draft->options->includes) {
        const char *name = dl_path_name(dl_path_absolute(draft->arena, *path));
        const char *fault = dl_file_name_fault(name);
        const char *place = include_path(draft, name);
        const char *folded = dl_lower(draft->arena, dl_path_name(place));
        if (!dl_is_file(*path) && !dl_is_dir(*path)) {
            dl_error_set(err, DL_EUSAGE, "--include takes a file or a folder, and %s is none",
                         *path);
            return dl_hint(err, "check the path");
        }
        if (dl_path_is_inside(draft->options->dir, *path)) {
            dl_error_set(err, DL_EUSAGE, "cannot include %s: the bundle itself lies in it", *path);
            return dl_hint(err, "name a folder outside it with -o");
        }
        if (fault || dl_strs_has(&names, folded)) {
            dl_error_set(err, DL_EUSAGE, "cannot include %s: its name %s", *path,
                         dl_or(fault, "is that of another included file"));
            return dl_hint(err, "rename it, or include a folder that holds it");
        }
        DL_PUSH(draft->arena, &names, folded);
        if (dl_is_dir(*path)) {
            DL_TRY(add_included_folder(draft->arena, *path, place, parts, err));
        } else {
            DL_PUSH(draft->arena, parts, (dl_part){place, .from = *path});
        }
    }
    return keep_includes(draft, &names, err);
}

static dl_status list_files(dl_draft *draft, dl_error *err)
{
    dl_arena *arena = draft->arena;
    const dl_lock *lock = draft->options->lock;
    dl_artifacts omitted = {0};
    dl_parts parts = {0};
    add_artifacts(draft, &omitted);
    draft->omitted_count = omitted.len;
    dl_context context = *draft->context;
    if (draft->options->is_trial) {
        context.events = (dl_events){0};
    }
    bool has_tools = omitted.len == 0 && dl_parts_add_tools(arena, &context, &lock->target, &parts);
    dl_parts_add_launcher(arena, &lock->target, &parts);
    dl_parts_add_documents(arena, lock, &omitted, has_tools, &parts);
    if (draft->options->fleet.len > 1) {
        DL_TRY(add_fleets_artifacts(draft, err));
        dl_parts_add_fleet(arena, &context, &draft->options->fleet, has_tools, &parts);
    }
    if (draft->options->rehearsal) {
        DL_PUSH(arena, &parts, (dl_part){DL_BUNDLE_REHEARSAL, .text = draft->options->rehearsal});
    }
    DL_TRY(add_includes(draft, &parts, err));
    DL_EACH (part, &parts) {
        dl_draft_file file = {.part = *part};
        if (part->text) {
            file.size = strlen(part->text);
            file.sha256 = dl_sha256_of(arena, part->text, strlen(part->text));
        } else {
            char digest[DL_SHA256_HEX];
            DL_TRY(dl_hash_file(part->from, NULL, digest, err));
            file.size = dl_stat_path(part->from).size;
            file.sha256 = dl_strdup(arena, digest);
            file.from_folder = dl_starts(part->path, DL_BUNDLE_EXTRAS "/") &&
                               dl_path_is_inside(part->from, draft->options->dir);
        }
        DL_PUSH(arena, &draft->files, file);
    }
    return DL_OK;
}

static dl_status refuse_foreign(const char *dir, dl_strs foreign, dl_error *err)
{
    DL_SCRATCH(scratch);
    size_t count = foreign.len;
    foreign.len = DL_MIN(count, 5);
    dl_error_set(err, DL_EUSAGE, "%s holds files that are not part of a bundle: %s%s", dir,
                 dl_join(scratch, &foreign, ", "), count > foreign.len ? ", ..." : "");
    return dl_hint(err, "name a new or empty folder, or move them out; --include FILE carries a "
                        "file of your own");
}

static dl_status find_stale(dl_draft *draft, const dl_map *wanted, dl_error *err)
{
    dl_arena *arena = draft->arena;
    const char *dir = draft->options->dir;
    dl_map own = own_paths(arena, dir);
    dl_strs present = {0}, foreign = {0};
    DL_TRY(dl_bundle_files(arena, dir, false, &present, err));
    /* Recognise a bundle that has lost its SHA256SUMS, so that it can still be repaired. */
    bool was_bundle = dl_strs_has(&present, DL_LOCK_FILE) && dl_strs_has(&present, DL_BUNDLE_SBOM);
    DL_EACH (path, &present) {
        const char *staged = strstr(*path, ".tmp-");
        const char *final = staged ? dl_strndup(arena, *path, (size_t)(staged - *path)) : *path;
        bool is_list = dl_eq(final, DL_BUNDLE_SUMS) || dl_eq(final, DL_BUNDLE_SIGNATURE) ||
                       dl_eq(final, DL_BUNDLE_INCOMPLETE);
        bool is_mendable = was_bundle && (is_list || dl_map_get(wanted, *path));
        const dl_draft_file *file = dl_map_get(wanted, *path);
        bool is_included = file && file->from_folder &&
                           dl_path_is_inside(file->part.from, dl_path_join(arena, dir, *path));
        if (!dl_map_get(&own, *path) && !dl_map_get(&own, final) && !(is_list && staged) &&
            !is_mendable && !is_included) {
            DL_PUSH(arena, &foreign, *path);
        } else if (!dl_map_get(wanted, *path) && (staged || !is_list)) {
            DL_PUSH(arena, &draft->stale, *path);
        }
    }
    if (foreign.len > 0) {
        return refuse_foreign(dir, foreign, err);
    }
    return DL_OK;
}

/* Whether the file is a hard link into the store, as --link and all runs of dlenv 0.1.0 make. */
static bool is_linked_to_store(const dl_draft *draft, const dl_draft_file *file)
{
    DL_SCRATCH(scratch);
    dl_stat own = dl_stat_link(dl_path_join(scratch, draft->options->dir, file->part.path));
    dl_blob blob = {0};
    dl_error ignored;
    if (own.links < 2 ||
        dl_store_find(scratch, draft->store, file->sha256, 0, &blob, &ignored) != DL_OK ||
        !blob.path) {
        return false;
    }
    dl_stat stored = dl_stat_path(blob.path);
    return stored.device == own.device && stored.inode == own.inode;
}

static dl_status survey(dl_draft *draft, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *dir = draft->options->dir;
    dl_map wanted = {0};
    dl_comparisons present = {0};
    DL_EACH (file, &draft->files) {
        dl_stat info = dl_stat_link(dl_path_join(scratch, dir, file->part.path));
        dl_map_put(scratch, &wanted, file->part.path, file);
        if (info.kind == DL_REGULAR) {
            DL_PUSH(scratch, &present,
                    (dl_comparison){.sum = {file->part.path, file->sha256}, .size = info.size});
        }
    }
    DL_TRY(find_stale(draft, &wanted, err));
    /* If letter case is ignored, removing a stale name can also remove a matching artifact. */
    dl_map going = {0};
    DL_EACH (path, &draft->stale) {
        dl_map_put(scratch, &going, dl_lower(scratch, *path), *path);
    }
    DL_TRY(dl_compare_files(&draft->context->events, dir, &present, err));
    DL_EACH (compared, &present) {
        dl_draft_file *file = dl_map_get(&wanted, compared->sum.path);
        if (compared->matches) {
            file->in_place = true;
            if (file->artifact) {
                bool goes = dl_map_get(&going, dl_lower(scratch, file->part.path)) != NULL;
                bool must_part = !draft->options->link && is_linked_to_store(draft, file);
                file->in_place = !goes && !must_part;
            }
            file->size = compared->size;
        } else if (file->artifact) {
            /* The damaged file may be a hard link to a blob: a new mtime forces a rehash. */
            dl_error ignored;
            dl_set_mtime(dl_path_join(scratch, dir, file->part.path), DL_BLOB_MTIME + 60, &ignored);
        }
    }
    return DL_OK;
}

dl_status dl_bundle_hold(dl_arena *arena, const dl_context *context, const char *dir, dl_error *err)
{
    if (!dl_is_dir(dl_existing_parent(arena, dir))) {
        return dl_fail(err, DL_EUSAGE, "cannot write a bundle at %s: %s is not a folder", dir,
                       dl_existing_parent(arena, dir));
    }
    return dl_hold_folder(arena, dir, &context->events, err);
}

dl_status dl_draft_open(dl_arena *arena, const dl_context *context, dl_store *store,
                        const dl_bundle_options *options, dl_draft **draft, dl_artifacts *wanted,
                        dl_error *err)
{
    *draft = DL_NEW(arena, dl_draft);
    **draft = (dl_draft){.arena = arena, .context = context, .store = store, .options = options};
    DL_TRY(dl_bundle_require_plain(options->dir, err));
    DL_TRY(list_files(*draft, err));
    DL_TRY(survey(*draft, err));
    if (!options->force) {
        DL_TRY(dl_draft_check_losses(*draft, err));
    }
    *wanted = (dl_artifacts){0};
    DL_EACH (file, &(*draft)->files) {
        if (file->artifact && !file->in_place) {
            DL_PUSH(arena, wanted, *file->artifact);
        }
    }
    return DL_OK;
}

bool dl_draft_is_beside_store(const dl_draft *draft)
{
    DL_SCRATCH(scratch);
    return dl_stat_path(draft->options->dir).device ==
           dl_stat_path(dl_existing_parent(scratch, draft->context->home)).device;
}

dl_status dl_draft_check_room(const dl_draft *draft, const uint64_t *sizes, dl_error *err)
{
    DL_SCRATCH(scratch);
    const char *dir = draft->options->dir;
    dl_disk disk;
    DL_TRY(dl_disk_of(dir, &disk, err));
    bool beside_store = dl_draft_is_beside_store(draft);
    uint64_t needed = 0, freed = 0;
    DL_EACH (file, &draft->files) {
        if (file->in_place) {
            continue;
        }
        uint64_t size = file->artifact ? *sizes++ : file->size;
        if (size > disk.largest_file) {
            dl_error_set(err, DL_EFAIL,
                         "%s cannot hold %s (%s): on FAT32 a file must be under 4 GiB", dir,
                         file->part.path, dl_format_size(scratch, size));
            return dl_hint(err,
                           "bundle to another disk, then `dlenv pack DIR -o %s --volume-size "
                           "fat32`; or format the drive as exFAT",
                           dir);
        }
        dl_blob blob = {0};
        if (file->artifact && beside_store) {
            DL_TRY(dl_store_find(scratch, draft->store, file->sha256, 0, &blob, err));
            needed += blob.path ? 0 : size; /* the download lands on this disk too */
        }
        bool is_linked =
            file->artifact && beside_store && draft->options->link && size >= SMALLEST_LINKED;
        needed += is_linked ? 0 : size;
    }
    DL_EACH (path, &draft->stale) {
        dl_stat info = dl_stat_link(dl_path_join(scratch, dir, *path));
        freed += info.links == 1 ? info.size : 0;
    }
    if (needed <= freed ||
        dl_require_space(dir, needed - freed + SPARE_ROOM, "the bundle", err) == DL_OK) {
        return DL_OK;
    }
    if (beside_store && !draft->options->link) {
        return dl_hint(err, "free some, choose another disk, or add --link to share the store's "
                            "files");
    }
    return dl_failure(err->status);
}
