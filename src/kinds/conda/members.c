/* The files of one conda package, placed as CEP 34 says and as conda does. */
#include "dlenv/pep/installed.h"
#include "place.h"

#define LARGEST_TEXT (256 * DL_MIB)
/* Linux before 5.1 truncates a #! line at this length. */
#define LONGEST_SHEBANG 127

typedef struct {
    conda_environment *environment;
    conda_package *package;
    const part *part;
    dl_arena *arena;   /* the part's */
    dl_arena *scratch; /* only for data that no placement points to */
    bool is_noarch_python;
    linked_files files;
} placing;

static dl_status refuse(const placing *self, dl_error *err)
{
    dl_error_prefix(err, "%s cannot be installed", self->part->artifact->file);
    return dl_hint(err, "get a sound package of %s from its channel", self->part->artifact->name);
}

/* *text is NULL where the package lacks that file. */
static dl_status read_info(const placing *self, const char *path, char **text, dl_error *err)
{
    const dl_entry *member = dl_entries_find(&self->part->entries, path);
    *text = NULL;
    if (!member || member->kind != DL_REGULAR) {
        return DL_OK;
    }
    return part_read(self->scratch, self->part, member, LARGEST_TEXT, text, NULL, err);
}

static dl_status read_paths(const placing *self, dl_conda_paths *paths, dl_error *err)
{
    char *text = NULL, *has_prefix = NULL;
    DL_TRY(read_info(self, "info/paths.json", &text, err));
    if (text) {
        if (!dl_conda_paths_parse(self->scratch, text, paths, err)) {
            return DL_OK;
        }
        return refuse(self, err);
    }
    DL_TRY(read_info(self, "info/files", &text, err));
    DL_TRY(read_info(self, "info/has_prefix", &has_prefix, err));
    if (!text && self->part->entries.len > 0) {
        dl_error_set(err, DL_EINTEGRITY, "it has no info/paths.json");
        return refuse(self, err);
    }
    *paths = dl_conda_paths_parse_old(self->scratch, dl_or(text, ""), dl_or(has_prefix, ""));
    return DL_OK;
}

/* Rewrites a #! line that became too long, or gained a space, when the prefix was substituted. */
static void mend_shebang(dl_buf *text, const char *root)
{
    const char *start = dl_buf_str(text);
    size_t length = strcspn(start, "\n");
    const char *program = start + strspn(start, "#! ");
    if (!dl_starts(start, "#!") || !dl_starts(program, root) ||
        (length < LONGEST_SHEBANG && !strchr(root, ' '))) {
        return;
    }
    dl_arena *arena = text->arena;
    size_t end = strlen(root) + strcspn(program + strlen(root), " \t\r\n");
    const char *path = dl_strndup(arena, program, end);
    const char *options =
        dl_trim(arena, dl_strndup(arena, program + end, strcspn(program + end, "\n")));
    dl_buf mended = {.arena = arena};
    if (dl_starts(dl_path_name(path), "python") && !*options) {
        dl_buf_puts(&mended, python_shebang(arena, path, false));
    } else {
        dl_buf_printf(&mended, "#!/usr/bin/env %s%s%s%s\n", *options ? "-S " : "",
                      dl_path_name(path), *options ? " " : "", options);
    }
    length += start[length] == '\n';
    dl_buf_add(&mended, start + length, text->len - length);
    *text = mended;
}

static dl_status replace_prefix(const placing *self, const dl_conda_path *listed, dl_buf *bytes,
                                dl_error *err)
{
    const char *root = self->environment->root, *placeholder = listed->placeholder;
    dl_buf replaced = {.arena = bytes->arena};
    if (listed->is_binary && dl_host_os() == DL_WINDOWS) {
        /* Windows binaries embed the prefix only in the #! line between a launcher and its
         * script. */
        root = dl_format(bytes->arena, "#!%s", dl_path_native(bytes->arena, root));
        placeholder = dl_format(bytes->arena, "#!%s", placeholder);
    } else if (listed->is_binary) {
        if (strlen(root) > strlen(placeholder)) {
            dl_error_set(
                err, DL_EUSAGE,
                "%s has room for a path of %zu bytes, and that of the conda folder has %zu",
                self->part->artifact->file, strlen(placeholder), strlen(root));
            return dl_hint(err, "choose a shorter --prefix");
        }
        dl_conda_replace_in_binary(bytes->data, bytes->len, placeholder, root);
        return DL_OK;
    }
    dl_conda_replace_in_text(&replaced, bytes->data, bytes->len, placeholder, root);
    if (dl_host_os() != DL_WINDOWS) {
        mend_shebang(&replaced, root);
    }
    *bytes = replaced;
    return DL_OK;
}

/* Replaces the prefix placeholder in a member. The result goes to a file, since all the rewritten
 * binaries of an environment would not fit in memory. */
static dl_status rewrite(const placing *self, const dl_conda_path *listed, placement *next,
                         dl_error *err)
{
    DL_SCRATCH(scratch);
    dl_buf bytes = {.arena = scratch};
    dl_entry *entry = &next->entry;
    const char *source = dl_path_join(scratch, self->part->tree, next->member->path);
    DL_TRY(dl_read_file(scratch, source, entry->size, &bytes.data, &bytes.len, err));
    if (self->part->cache && !dl_eq(dl_sha256_of(scratch, bytes.data, bytes.len), entry->sha256)) {
        dl_error_set(err, DL_EINTEGRITY, "%s has changed since it was unpacked", source);
        return dl_hint(err, "run `dlenv cache gc --all`, then this command again");
    }
    DL_TRY(replace_prefix(self, listed, &bytes, err));
    next->member = NULL;
    next->is_own_file = true;
    next->file = dl_format(self->arena, "%s.%zu", self->package->scratch, self->files.len);
    entry->size = bytes.len;
    entry->sha256 = dl_sha256_of(self->arena, bytes.data, bytes.len);
    DL_TRY(write_staged(next->file, bytes.data, bytes.len, entry->executable, err));
    return dl_set_mtime(next->file, entry->mtime, err);
}

static void add(placing *self, placement next, linked_file file)
{
    dl_entry *installed = DL_NEW(self->scratch, dl_entry);
    *installed = next.entry;
    next.owner = self->part;
    file.path = dl_path_below(DL_CONDA_FOLDER, next.entry.path);
    file.installed = installed;
    DL_PUSH(self->arena, &self->package->placements, next);
    DL_PUSH(self->scratch, &self->files, file);
}

/* Lists a module's .pyc in the package's record, as conda does, so that removing the package
 * removes the bytecode too. */
static void note_bytecode(placing *self, const char *module)
{
    const char *name = dl_path_name(module);
    const char *path =
        dl_format(self->scratch, "%.*s__pycache__/%.*s.cpython-%s.pyc", (int)(name - module),
                  module, (int)(strlen(name) - strlen(".py")), name,
                  dl_replace(self->scratch, self->environment->python, ".", ""));
    DL_PUSH(self->scratch, &self->files, (linked_file){.path = path, .type = "pyc_file"});
}

static dl_status add_member(placing *self, const dl_conda_path *listed, dl_error *err)
{
    const conda_environment *environment = self->environment;
    const dl_entry *member = dl_entries_find(&self->part->entries, listed->path);
    const char *fault = dl_member_name_fault(listed->path);
    if (!fault && !member && !listed->is_folder) {
        fault = "is not in it";
    }
    if (fault || dl_starts(listed->path, "conda-meta/")) {
        dl_error_set(err, DL_EINTEGRITY, "it lists \"%.200s\", which %s",
                     dl_printable(self->scratch, listed->path), dl_or(fault, "is conda's own"));
        return refuse(self, err);
    }
    const char *below = dl_conda_destination(self->scratch, self->part->artifact, dl_host_os(),
                                             environment->site, listed->path);
    placement next = {.entry.kind = DL_DIRECTORY};
    linked_file file = {.type = "directory", .member = member, .listed = listed};
    if (member) {
        next = (placement){*member, .shareable = !listed->no_link};
        next.member = member->kind == DL_REGULAR ? member : NULL;
        file.type = member->kind == DL_REGULAR ? "hardlink" : "softlink";
    }
    next.entry.path = dl_path_join(self->arena, DL_CONDA_FOLDER, below);
    next.unlisted = dl_is_bytecode(below); /* Python may rewrite bytecode at any time */
    bool is_module = self->is_noarch_python && dl_starts(listed->path, "site-packages/") &&
                     dl_ends(below, ".py") && next.member;
    next.early = is_module;
    if (next.member && listed->placeholder) {
        DL_TRY(rewrite(self, listed, &next, err));
    }
    add(self, next, file);
    if (is_module && !environment->job->options->no_bytecode) {
        note_bytecode(self, below);
    }
    return DL_OK;
}

/* An entry point's script, exactly as conda and mamba write it, so that the trees are identical. */
static placement unix_program(const placing *self, const dl_entry_point *point)
{
    const conda_environment *environment = self->environment;
    const char *python =
        dl_format(self->scratch, "%s/bin/python%s", environment->root, environment->python);
    const char *text =
        dl_format(self->arena,
                  "%s"
                  "# -*- coding: utf-8 -*-\n"
                  "import re\n"
                  "import sys\n"
                  "\n"
                  "from %s import %.*s\n"
                  "\n"
                  "if __name__ == '__main__':\n"
                  "    sys.argv[0] = re.sub(r'(-script\\.pyw?|\\.exe)?$', '', sys.argv[0])\n"
                  "    sys.exit(%s())\n",
                  python_shebang(self->scratch, python, false), point->module,
                  (int)strcspn(point->object, "."), point->object, point->object);
    const char *path = dl_path_join(self->arena, DL_CONDA_FOLDER "/bin", point->name);
    return (placement){{path, DL_REGULAR, true, .size = strlen(text)}, .bytes = text};
}

static dl_status add_programs(placing *self, dl_error *err)
{
    conda_environment *environment = self->environment;
    char *text = NULL;
    cJSON *link = NULL;
    dl_entry_points points = {0};
    DL_TRY(read_info(self, "info/link.json", &text, err));
    if (text && dl_json_parse(self->scratch, text, "its info/link.json", &link, err) != DL_OK) {
        return refuse(self, err);
    }
    dl_strs lines = dl_json_strs(self->scratch, dl_json_get(link, "noarch"), "entry_points");
    text =
        dl_format(self->scratch, "[console_scripts]\n%s\n", dl_join(self->scratch, &lines, "\n"));
    if (dl_entry_points_parse(self->scratch, text, &points, err) != DL_OK) {
        return refuse(self, err);
    }
    DL_EACH (point, &points) {
        if (dl_host_os() != DL_WINDOWS) {
            add(self, unix_program(self, point), (linked_file){.type = "unix_python_entry_point"});
            continue;
        }
        placement program;
        dl_mutex_lock(environment->programs_mutex);
        dl_status status =
            job_make_program(environment->job, &environment->programs, point, &program, err);
        dl_mutex_unlock(environment->programs_mutex);
        DL_TRY(status);
        add(self, program, (linked_file){.type = "windows_python_entry_point_exe"});
    }
    return DL_OK;
}

dl_status prepare_package(conda_environment *self, conda_package *package, dl_error *err)
{
    DL_SCRATCH(scratch);
    const part *own = package->part;
    placing work = {.environment = self,
                    .package = package,
                    .part = own,
                    .arena = own->arena,
                    .scratch = scratch,
                    .is_noarch_python = dl_eq(own->artifact->conda->record.noarch, "python")};
    if (work.is_noarch_python && !self->python) {
        dl_error_set(err, DL_ENOFIT, "%s needs a python package, and the lock has none",
                     own->artifact->file);
        return dl_hint(err, "add python to the request, and make the bundle again");
    }
    dl_conda_paths paths;
    DL_TRY(read_paths(&work, &paths, err));
    /* Entry points are placed first, so that they override any file of the same name. */
    if (work.is_noarch_python) {
        DL_TRY(add_programs(&work, err));
    }
    DL_EACH (listed, &paths) {
        DL_TRY(add_member(&work, listed, err));
    }
    DL_PUSH(own->arena, &package->placements, package_record(own, &work.files));
    return DL_OK;
}
