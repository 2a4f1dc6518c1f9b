/* The files of one wheel, placed as the wheel format's specification says and as pip does. */
#include "dlenv/pep.h"
#include "place.h"

#define LARGEST_TEXT (256 * DL_MIB)
#define SHEBANG_MARK "#!python"

typedef struct {
    venv *venv;
    job *job;
    const part *wheel;
    dl_arena *arena;  /* only for data that no placement points to */
    const char *info; /* NAME-VERSION.dist-info */
    dl_map hashes;    /* maps a member to its row in the wheel's own RECORD */
    dl_map placed;    /* paths already placed for this wheel, below the prefix */
    dl_venv_layout layout;
    dl_entry_points points;
    dl_record_rows rows;
} placing;

static dl_status refuse(const placing *self, dl_error *err)
{
    dl_error_prefix(err, "%s cannot be installed", self->wheel->artifact->file);
    return dl_hint(err, "get a sound wheel of %s from its publisher", self->wheel->artifact->name);
}

static dl_status find_info(placing *self, dl_error *err)
{
    const char *start = dl_format(self->arena, "%s-", self->wheel->artifact->name);
    DL_EACH (member, &self->wheel->entries) {
        const char *rest = strchr(member->path, '/');
        if (!rest || !dl_eq(rest, "/METADATA")) {
            continue;
        }
        const char *top = dl_strndup(self->arena, member->path, (size_t)(rest - member->path));
        if (dl_ends(top, ".dist-info") && dl_starts(dl_pep_name(self->arena, top), start)) {
            self->info = top;
            return DL_OK;
        }
    }
    dl_error_set(err, DL_EINTEGRITY, "it has no .dist-info folder of its project");
    return refuse(self, err);
}

/* Reads a file in .dist-info. `text` is empty if the wheel lacks that file. */
static dl_status read_info(const placing *self, const char *name, char **text, dl_error *err)
{
    const dl_entry *member =
        dl_entries_find(&self->wheel->entries, dl_path_join(self->arena, self->info, name));
    *text = dl_strdup(self->arena, "");
    if (!member) {
        return DL_OK;
    }
    return part_read(self->arena, self->wheel, member, LARGEST_TEXT, text, NULL, err);
}

static dl_status misfit(const placing *self, const char *needs, const char *is, dl_error *err)
{
    dl_error_set(err, DL_ENOFIT, "%s needs %s, but %s is %s", self->wheel->artifact->file, needs,
                 self->venv->python.path, is);
    return dl_hint(err, "name another interpreter with --python PATH, or make the bundle again "
                        "with this machine's --python");
}

/* The lock assumes standard CPython, but the interpreter may be another build of that version:
 * free-threaded, musl or 32-bit. */
static dl_status check_build(const placing *self, dl_error *err)
{
    const char *extension = self->venv->extension;
    dl_wheel_name name;
    if (!extension || !dl_wheel_name_parse(self->arena, self->wheel->artifact->file, &name) ||
        dl_eq(name.platforms, "any")) {
        return DL_OK;
    }
    bool is_cpython = dl_starts(extension, ".cpython-") || dl_starts(extension, ".cp3");
    bool is_free_threaded = dl_glob(".cp*3??t-*", extension);
    if (!dl_eq(name.abis, "none") && (!is_cpython || is_free_threaded != dl_ends(name.abis, "t"))) {
        return misfit(self, dl_format(self->arena, "the ABI %s", name.abis), "another build", err);
    }
    if (strstr(extension, "-musl") && strstr(name.platforms, "manylinux") &&
        !strstr(name.platforms, "musllinux")) {
        return misfit(self, "glibc", "built for musl", err);
    }
    if (strstr(extension, "-win32") || strstr(extension, "-i386-")) {
        return misfit(self, "a 64-bit Python", "a 32-bit one", err);
    }
    return DL_OK;
}

/* Refuses the wheels that pip would refuse. */
static dl_status check_fits(const placing *self, dl_error *err)
{
    char *text = NULL;
    DL_TRY(read_info(self, "WHEEL", &text, err));
    const char *format =
        dl_number_after(self->arena, dl_lower(self->arena, text), "wheel-version:");
    if (!format || !dl_dotted_starts(format, "1")) {
        dl_error_set(err, DL_EINTEGRITY, "its WHEEL file does not give version 1 of the format");
        return refuse(self, err);
    }
    DL_TRY(read_info(self, "METADATA", &text, err));
    dl_metadata metadata;
    dl_error ignored; /* planning has already read the metadata, where it matters */
    dl_python python = {0};
    const char *version = self->venv->python.version;
    if (dl_metadata_parse(self->arena, text, &metadata, &ignored) == DL_OK &&
        dl_version_parse(self->arena, version, &python.python) &&
        !dl_python_admits(&python, metadata.requires_python)) {
        return misfit(self, dl_format(self->arena, "Python %s", metadata.requires_python),
                      dl_format(self->arena, "Python %s", version), err);
    }
    return check_build(self, err);
}

/* Makes a path relative to site-packages, as RECORD needs. */
static const char *from_site(const placing *self, const char *path)
{
    const char *below = dl_path_below(self->venv->site, path);
    if (below) {
        return below;
    }
    dl_buf up = {.arena = self->arena};
    for (const char *c = self->venv->site; *c; c++) {
        dl_buf_puts(&up, *c == '/' ? "../" : "");
    }
    dl_buf_puts(&up, dl_path_below(self->layout.root, path));
    return up.data;
}

/* Places a file and adds its RECORD row. If the wheel has two files for a path, the first wins. */
static dl_status add(placing *self, placement next, dl_error *err)
{
    const char *path = next.entry.path;
    if (dl_map_get(&self->placed, path)) {
        return DL_OK;
    }
    dl_map_put(self->arena, &self->placed, path, path);
    dl_record_row row = {from_site(self, path), "", ""};
    const dl_record_row *stated = NULL;
    if (next.member) {
        stated = dl_map_get(&self->hashes, next.member->path);
    }
    if (next.bytes) {
        row.hash = dl_record_hash(self->arena,
                                  dl_sha256_of(self->arena, next.bytes, (size_t)next.entry.size));
        row.size = dl_format(self->arena, "%" PRIu64, next.entry.size);
    } else if (stated) {
        row.hash = stated->hash;
        row.size = stated->size;
        uint64_t size = 0;
        if (dl_parse_u64(row.size, &size) && size == next.entry.size && size >= DL_LARGE_FILE) {
            next.stated_sha256 = dl_record_sha256(self->job->arena, row.hash);
        }
    }
    DL_PUSH(self->arena, &self->rows, row);
    next.owner = self->wheel;
    return job_place(self->job, next, err);
}

static const char *in_info(const placing *self, const char *name)
{
    return dl_format(self->job->arena, "%s/%s/%s", self->venv->site, self->info, name);
}

static placement info_file(const placing *self, const char *name, const char *text)
{
    return (placement){{in_info(self, name), DL_REGULAR, .size = strlen(text)},
                       self->wheel,
                       .bytes = dl_strdup(self->job->arena, text)};
}

/* The text of direct_url.json (PEP 610) for an editable project or a git commit; else NULL. */
static const char *direct_url_of_source(const placing *self)
{
    const dl_artifact *artifact = self->wheel->artifact;
    const dl_artifact *source = dl_lock_find(self->job->lock, DL_KIND_SOURCE, artifact->name);
    const dl_built_from *from = artifact->built_from;
    cJSON *json = dl_json_new(self->arena);
    if (source && source->install->editable) {
        const char *folder =
            dl_path_join(self->arena, self->job->record.dir, editable_folder(self->job, source));
        dl_json_add_str(json, "url", dl_url_from_path(self->arena, folder));
        dl_json_add_bool(dl_json_add_object(json, "dir_info"), "editable", true);
    } else if (from->url) {
        cJSON *vcs = dl_json_add_object(json, "vcs_info");
        dl_json_add_str(json, "url", from->url);
        dl_json_add_str(vcs, "vcs", "git");
        dl_json_add_str(vcs, "requested_revision", from->ref);
        dl_json_add_str(vcs, "commit_id", from->commit);
    } else {
        return NULL;
    }
    dl_json_add_str(json, "subdirectory", from->subdirectory);
    return dl_json_print(self->arena, json);
}

/* The text of direct_url.json (PEP 610) for a wheel requested by URL or path. NULL for one from an
 * index. */
static const char *direct_url(const placing *self)
{
    const dl_artifact *artifact = self->wheel->artifact;
    if (artifact->built_from) {
        return direct_url_of_source(self);
    }
    const cJSON *request = self->job->lock->request;
    dl_strs direct = dl_json_strs(self->arena, request, "files");
    bool has_url = dl_eq(artifact->source, DL_SOURCE_URL);
    bool is_direct = request ? dl_strs_has(&direct, artifact->name) : has_url;
    bool has_file = self->wheel->path && !self->job->image;
    if (!is_direct || !artifact->source || (!has_url && !has_file)) {
        return NULL;
    }
    cJSON *json = dl_json_new(self->arena);
    const char *url = artifact->path;
    if (!has_url) {
        url = dl_url_from_path(self->arena, wheel_for_pip(self->venv, self->wheel));
    }
    dl_json_add_str(json, "url", url);
    cJSON *hashes = dl_json_add_object(dl_json_add_object(json, "archive_info"), "hashes");
    dl_json_add_str(hashes, "sha256", artifact->sha256);
    return dl_json_print(self->arena, json);
}

/* pip's wheel is for every Python, so versioned names such as pip3.12 are made at install. */
static void number_pips_programs(placing *self)
{
    const char *release = dl_major_minor(self->arena, self->venv->python.version);
    dl_entry_points kept = {0};
    DL_EACH (point, &self->points) {
        dl_strs names = DL_STRS(self->arena, point->name);
        if (dl_eq(point->name, "pip")) {
            names = DL_STRS(self->arena, "pip", "pip3", dl_format(self->arena, "pip%s", release));
        } else if (dl_eq(point->name, "easy_install")) {
            DL_PUSH(self->arena, &names, dl_format(self->arena, "easy_install-%s", release));
        } else if (dl_glob("pip3*", point->name) && dl_eq(self->wheel->artifact->name, "pip")) {
            names.len = 0;
        } else if (dl_glob("easy_install-?.*", point->name)) {
            continue;
        }
        DL_EACH (name, &names) {
            DL_PUSH(self->arena, &kept,
                    (dl_entry_point){*name, point->module, point->object, point->gui});
        }
    }
    self->points = kept;
}

static dl_status add_programs(placing *self, dl_error *err)
{
    char *text = NULL;
    DL_TRY(read_info(self, "entry_points.txt", &text, err));
    if (dl_entry_points_parse(self->arena, text, &self->points, err) != DL_OK) {
        return refuse(self, err);
    }
    number_pips_programs(self);
    DL_EACH (point, &self->points) {
        placement program;
        DL_TRY(job_make_program(self->job, &self->venv->programs, point, &program, err));
        DL_TRY(add(self, program, err));
    }
    return DL_OK;
}

/* Old releases of setuptools put wrappers for the entry points among the scripts. */
static bool is_wrapper(const placing *self, const char *name)
{
    static const char *const endings[] = {"", ".exe", "-script.py", ".pya"};
    DL_EACH (point, &self->points) {
        for (size_t i = 0; i < DL_COUNT(endings); i++) {
            if (dl_starts(name, point->name) &&
                dl_eq_nocase(name + strlen(point->name), endings[i])) {
                return true;
            }
        }
    }
    return false;
}

static dl_status add_script(placing *self, placement next, dl_error *err)
{
    char *text = NULL;
    size_t size = 0;
    if (is_wrapper(self, dl_path_name(next.entry.path))) {
        return DL_OK;
    }
    next.entry.executable = dl_host_os() != DL_WINDOWS;
    DL_TRY(
        part_read(self->arena, self->wheel, next.member, strlen(SHEBANG_MARK), &text, NULL, err));
    if (dl_eq(text, SHEBANG_MARK) && next.member->size <= LARGEST_TEXT) {
        DL_TRY(part_read(self->arena, self->wheel, next.member, LARGEST_TEXT, &text, &size, err));
        const char *end = memchr(text, '\n', size);
        size_t first_line = end ? (size_t)(end - text) + 1 : size;
        dl_buf rewritten = {.arena = self->job->arena};
        dl_buf_puts(&rewritten, python_shebang(self->arena, self->venv->programs.python,
                                               dl_starts(text, SHEBANG_MARK "w")));
        dl_buf_add(&rewritten, text + first_line, size - first_line);
        next.member = NULL;
        next.bytes = rewritten.data;
        next.entry.size = rewritten.len;
    }
    return add(self, next, err);
}

static dl_status add_member(placing *self, const dl_entry *member, dl_error *err)
{
    bool is_script = false;
    placement next = {*member, .member = member, .shareable = true};
    next.entry.path = dl_wheel_destination(self->job->arena, &self->layout,
                                           self->wheel->artifact->name, member->path, &is_script);
    if (!next.entry.path) {
        dl_error_set(err, DL_EINTEGRITY, "\"%s\" is in none of the folders that .data may have",
                     member->path);
        return refuse(self, err);
    }
    if (is_script) {
        return add_script(self, next, err);
    }
    /* Seeds such as pip are not compiled here, but by Python when they first run. */
    bool is_seed = dl_starts(self->wheel->tag, DL_SEED_TAG);
    next.early = !self->job->options->no_bytecode && !is_seed && dl_ends(member->path, ".py");
    return add(self, next, err);
}

static int by_path(const void *a, const void *b)
{
    return strcmp(((const dl_record_row *)a)->path, ((const dl_record_row *)b)->path);
}

static dl_status add_record(placing *self, dl_error *err)
{
    dl_buf text = {.arena = self->arena};
    DL_PUSH(self->arena, &self->rows,
            (dl_record_row){dl_path_join(self->arena, self->info, "RECORD"), "", ""});
    DL_SORT(&self->rows, by_path);
    DL_EACH (row, &self->rows) {
        dl_record_row_write(&text, row);
    }
    return job_place(self->job, info_file(self, "RECORD", dl_buf_str(&text)), err);
}

dl_status place_wheel(venv *environment, const part *wheel, dl_error *err)
{
    DL_SCRATCH(scratch);
    placing self = {.venv = environment, .job = environment->job, .wheel = wheel, .arena = scratch};
    self.layout = dl_venv_layout_of(scratch, self.job->lock, environment->python.version);
    self.layout.site = environment->site;
    char *text = NULL;
    DL_TRY(find_info(&self, err));
    DL_TRY(check_fits(&self, err));
    DL_TRY(read_info(&self, "RECORD", &text, err));
    dl_record_rows stated = dl_record_rows_parse(scratch, text);
    DL_EACH (row, &stated) {
        dl_map_put(scratch, &self.hashes, row->path, row);
    }
    /* Reserved: RECORD is written last. */
    dl_map_put(scratch, &self.placed, in_info(&self, "RECORD"), wheel);
    DL_TRY(add(&self, info_file(&self, "INSTALLER", "dlenv\n"), err));
    DL_TRY(add(&self, info_file(&self, "REQUESTED", ""), err));
    const char *origin = direct_url(&self);
    if (origin) {
        DL_TRY(add(&self, info_file(&self, "direct_url.json", origin), err));
    }
    DL_TRY(add_programs(&self, err));
    DL_EACH (member, &wheel->entries) {
        /* Python would overwrite a wheel's own bytecode, or worse, run it in place of the source.
         */
        if (member->kind == DL_REGULAR && !dl_is_bytecode(member->path)) {
            DL_TRY(add_member(&self, member, err));
        }
    }
    return add_record(&self, err);
}
