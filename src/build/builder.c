/* The steps of a build, each a run of assets/backend.py. */
#include "dlenv/build.h"

#define ASSETS "src/build/assets/"
/* 2000-01-01. Backends use it as the time of a wheel's members, so that wheels are reproducible. */
#define BUILD_EPOCH "946684800"

/* The only variables that a build inherits. Those in `settings` affect the wheel that it makes. */
static const char settings[] =
    "CC CXX CFLAGS CXXFLAGS CPPFLAGS LDFLAGS CPATH LIBRARY_PATH PKG_CONFIG_PATH CMAKE_ARGS "
    "CMAKE_PREFIX_PATH NVCC_PREPEND_FLAGS NVCC_APPEND_FLAGS TORCH_CUDA_ARCH_LIST "
    "SETUPTOOLS_SCM_PRETEND_VERSION";
static const char basics[] =
    "LANG LC_ALL LD_LIBRARY_PATH MAX_JOBS CMAKE_BUILD_PARALLEL_LEVEL CUDA_HOME CUDA_PATH "
    "CUDA_VISIBLE_DEVICES SystemRoot SystemDrive ComSpec PATHEXT ProgramData ProgramFiles "
    "ProgramFiles(x86) PROCESSOR_ARCHITECTURE NUMBER_OF_PROCESSORS INCLUDE LIB LIBPATH "
    "DISTUTILS_USE_SDK";

/* Where tools keep credentials: paths below the user's home, and variables that name such paths. */
static const char secret_files[] =
    ".netrc .ssh .gnupg .aws .azure .config .docker .kube .gitconfig .git-credentials .pip .pypirc "
    ".condarc .npmrc .cargo/credentials.toml .huggingface .cache/huggingface .modelscope "
    ".local/share/keyrings .local/share/uv/credentials";
static const char secret_places[] =
    "NETRC PIP_CONFIG_FILE XDG_CONFIG_HOME XDG_RUNTIME_DIR SSH_AUTH_SOCK HF_HOME "
    "AWS_SHARED_CREDENTIALS_FILE";

size_t dl_source_top_length(const dl_entries *entries)
{
    if (entries->len == 0 || entries->items[0].kind != DL_DIRECTORY) {
        return 0;
    }
    const char *top = entries->items[0].path;
    size_t length = strlen(top);
    for (size_t i = 1; i < entries->len; i++) {
        if (!dl_starts(entries->items[i].path, top) || entries->items[i].path[length] != '/') {
            return 0;
        }
    }
    return length + 1;
}

dl_status dl_source_unpack(dl_arena *arena, const char *archive, const char *sha256,
                           const char *dir, const char **root, dl_strs *files, dl_error *err)
{
    dl_entries entries;
    DL_TRY(dl_archive_unpack(arena, archive, sha256, dir, NULL, &entries, err));
    size_t top = dl_source_top_length(&entries);
    *root = top ? dl_path_join(arena, dir, entries.items[0].path) : dir;
    *files = (dl_strs){0};
    DL_EACH (entry, &entries) {
        if (entry->kind != DL_DIRECTORY) {
            DL_PUSH(arena, files, entry->path + top);
        }
        if (entry->kind == DL_REGULAR && entry->size >= DL_LARGE_FILE) {
            DL_TRY(
                dl_set_mode(dl_path_join(arena, dir, entry->path), true, entry->executable, err));
        }
    }
    return DL_OK;
}

static void inherit(dl_arena *arena, const char *list, dl_strs *env)
{
    dl_strs names = dl_fields(arena, list, " ");
    DL_EACH (name, &names) {
        const char *value = dl_getenv(arena, *name);
        if (value) {
            DL_PUSH(arena, env, dl_format(arena, "%s=%s", *name, value));
        }
    }
}

dl_strs dl_build_settings(dl_arena *arena)
{
    dl_strs env = {0};
    inherit(arena, settings, &env);
    return env;
}

static const char *in_work(const dl_builder *self, const char *name)
{
    return dl_path_native(self->arena, dl_path_join(self->arena, self->work, name));
}

static const char *search_path(const dl_builder *self)
{
    dl_arena *arena = self->arena;
    const char *users = dl_getenv(arena, "PATH");
    dl_strs folders =
        DL_STRS(arena, in_work(self, dl_host_os() == DL_WINDOWS ? "env/Scripts" : "env/bin"));
    DL_EACH (folder, &self->programs) {
        DL_PUSH(arena, &folders, dl_path_native(arena, *folder));
    }
    DL_PUSH(arena, &folders, dl_or(users, "/usr/bin:/bin"));
    return dl_join(arena, &folders, (char[]){dl_path_list_separator(), '\0'});
}

/* Returns a build's whole environment. If a name occurs twice, the later value wins. */
static dl_strs environment(const dl_builder *self)
{
    static const char *const private_folders[] = {
        "HOME", "USERPROFILE", "APPDATA", "LOCALAPPDATA", "TMPDIR", "TMP", "TEMP"};
    dl_arena *arena = self->arena;
    dl_strs env = dl_strs_of(arena, self->variables.items, self->variables.len);
    inherit(arena, settings, &env);
    inherit(arena, basics, &env);
    for (size_t i = 0; i < DL_COUNT(private_folders); i++) {
        DL_PUSH(arena, &env, dl_format(arena, "%s=%s", private_folders[i], in_work(self, "tmp")));
    }
    if (self->toolkit) {
        const char *toolkit = dl_path_native(arena, self->toolkit);
        DL_PUSH(arena, &env, dl_format(arena, "CUDA_HOME=%s", toolkit));
        DL_PUSH(arena, &env, dl_format(arena, "CUDA_PATH=%s", toolkit));
    }
    if (self->site) {
        DL_PUSH(arena, &env, "PYTHONDONTWRITEBYTECODE=1");
    }
    DL_PUSH(arena, &env, dl_format(arena, "PATH=%s", search_path(self)));
    DL_PUSH(arena, &env, dl_format(arena, "GIT_CEILING_DIRECTORIES=%s", self->work));
    DL_PUSH(arena, &env, "SOURCE_DATE_EPOCH=" BUILD_EPOCH);
    DL_PUSH(arena, &env, "PYTHONHASHSEED=0");
    DL_PUSH(arena, &env, "PYTHONUTF8=1");
    DL_PUSH(arena, &env, "PIP_NO_INDEX=1");
    return env;
}

static void hide(const dl_builder *self, const char *path, dl_strs *hidden)
{
    const char *python = dl_path_real(self->arena, in_work(self, "env/bin/python"));
    if (!path || !dl_exists(path)) {
        return;
    }
    bool is_needed = dl_path_is_inside(self->work, path) || dl_path_is_inside(self->python, path) ||
                     (python && dl_path_is_inside(python, path));
    if (!is_needed) {
        DL_PUSH(self->arena, hidden, path);
    }
}

static dl_strs secrets(const dl_builder *self)
{
    dl_arena *arena = self->arena;
    const char *home = dl_getenv(arena, "HOME");
    dl_strs hidden = {0};
    dl_strs files = dl_fields(arena, home ? secret_files : "", " ");
    dl_strs variables = dl_fields(arena, secret_places, " ");
    DL_EACH (file, &files) {
        hide(self, dl_path_join(arena, home, *file), &hidden);
    }
    DL_EACH (name, &variables) {
        hide(self, dl_getenv(arena, *name), &hidden);
    }
    hide(self, "/etc/pip.conf", &hidden);
    hide(self, dl_path_join(arena, self->context->home, "config.json"), &hidden);
    return hidden;
}

static cJSON *new_step(const dl_builder *self, const char *action)
{
    cJSON *step = dl_json_new(self->arena);
    dl_json_add_str(step, "action", action);
    dl_json_add_str(step, "work", self->work);
    dl_json_add_str(step, "root", self->root);
    dl_json_add_str(step, "subdirectory", dl_or(self->subdirectory, ""));
    dl_json_add_str(step, "backend", self->backend);
    dl_json_add_strs(step, "backend_path", &self->backend_path);
    dl_json_add_str(step, "site", self->site);
    dl_json_add_str(step, "mock_torch", self->mock_torch);
    dl_json_add_str(step, "mock_cuda", self->mock_cuda);
    return step;
}

static void keep_output(dl_builder *self, const char *action, const char *output)
{
    dl_error ignored; /* the log is optional: errors show the last lines anyway */
    self->output = output;
    self->transcript.arena = self->arena;
    dl_buf_printf(&self->transcript, "== %s: %s\n%s", self->title, action, output);
    if (self->log) {
        dl_write_text(self->log, self->transcript.data, &ignored);
    } else {
        self->log = dl_save_log(self->arena, self->context, "dlenv-build-", self->transcript.data);
    }
    dl_detail(&self->context->events, "%s", output);
}

typedef enum { OWN_CODE, PROJECTS_CODE } whose_code;

static dl_status run_step(dl_builder *self, const cJSON *step, whose_code code, cJSON **result,
                          dl_error *err)
{
    dl_arena *arena = self->arena;
    const char *script = in_work(self, "dlenv_backend.py");
    const char *step_file = in_work(self, "step.json");
    const char *result_file = in_work(self, "result.json");
    DL_TRY(dl_make_dirs(in_work(self, "tmp"), err));
    DL_TRY(dl_remove(result_file, err));
    DL_TRY(dl_write_text(script, dl_embedded_text(ASSETS "backend.py"), err));
    DL_TRY(dl_write_text(step_file, dl_json_print(arena, step), err));
    /* dlenv's own steps keep the user's environment, which a version manager's `python3` needs. */
    dl_command command = {
        .argv = DL_STRS(arena, dl_path_native(arena, self->python), "-I", script, step_file),
        .output = DL_OUTPUT_MERGE,
    };
    if (code == PROJECTS_CODE) {
        bool is_windows = dl_host_os() == DL_WINDOWS;
        const char *python =
            in_work(self, is_windows ? "env/Scripts/python.exe" : "env/bin/python");
        command.argv = DL_STRS(arena, python, "-u", script, step_file);
        command.env = environment(self);
        command.env_is_whole = true;
        command.isolated = dl_can_isolate();
        command.hidden = secrets(self);
    }
    dl_outcome outcome;
    DL_TRY(dl_run(arena, &command, &outcome, err));
    if (code == PROJECTS_CODE || outcome.exit_code != 0) {
        keep_output(self, dl_json_str(step, "action"), outcome.out);
    }
    if (outcome.exit_code == 0 && dl_is_file(result_file)) {
        return dl_read_json(arena, result_file, 64 * DL_MIB, result, err);
    }
    dl_error_set(err, DL_EFAIL, "building %s failed with exit status %d:%s", self->title,
                 outcome.exit_code, dl_last_lines(arena, outcome.out));
    if (self->log) {
        return dl_hint(err, "its whole output is in %s", self->log);
    }
    return DL_EFAIL;
}

dl_status dl_builder_prepare(dl_builder *self, const dl_strs *wheels, dl_error *err)
{
    cJSON *step = new_step(self, "prepare"), *result = NULL;
    dl_json_add_strs(step, "wheels", wheels);
    if (self->mock_torch) {
        dl_json_add_str(step, "mock", dl_embedded_text(ASSETS "mock_torch.py"));
    }
    return run_step(self, step, OWN_CODE, &result, err);
}

dl_status dl_builder_read_stated(dl_builder *self, const char **metadata, dl_strs *requires,
                                 dl_error *err)
{
    cJSON *result = NULL;
    DL_TRY(run_step(self, new_step(self, "stated"), OWN_CODE, &result, err));
    *metadata = dl_json_str(result, "metadata");
    *requires = dl_json_strs(self->arena, result, "requires");
    return DL_OK;
}

dl_status dl_builder_requires(dl_builder *self, dl_strs *requires, dl_error *err)
{
    cJSON *result = NULL;
    DL_TRY(run_step(self, new_step(self, "requires"), PROJECTS_CODE, &result, err));
    *requires = dl_json_strs(self->arena, result, "requires");
    return DL_OK;
}

static dl_status take_text(const dl_builder *self, const cJSON *result, const char *key,
                           const char **text, dl_error *err)
{
    *text = dl_json_str(result, key);
    if (*text) {
        return DL_OK;
    }
    return dl_fail(err, DL_EFAIL, "building %s gave no %s", self->title, key);
}

dl_status dl_builder_metadata(dl_builder *self, dl_prepared_metadata *metadata, dl_error *err)
{
    cJSON *result = NULL;
    DL_TRY(run_step(self, new_step(self, "metadata"), PROJECTS_CODE, &result, err));
    dl_strs asked = dl_json_strs(self->arena, result, "compiles");
    metadata->has_extension = asked.len > 0;
    metadata->uses_cuda = dl_strs_has(&asked, "cuda");
    metadata->has_kernels = dl_strs_has(&asked, "kernels");
    return take_text(self, result, "metadata", &metadata->text, err);
}

dl_status dl_builder_wheel(dl_builder *self, dl_made_wheel *wheel, dl_error *err)
{
    cJSON *result = NULL;
    DL_TRY(run_step(self, new_step(self, "wheel"), PROJECTS_CODE, &result, err));
    wheel->glibc = dl_json_str(result, "glibc");
    wheel->has_kernels = dl_json_bool(result, "kernels");
    return take_text(self, result, "wheel", &wheel->path, err);
}

dl_status dl_builder_make_editable(dl_builder *self, const dl_strs *files, const char *tree,
                                   dl_made_wheel *wheel, dl_strs *generated, dl_error *err)
{
    cJSON *step = new_step(self, "editable"), *result = NULL;
    dl_json_add_str(step, "wheel", wheel->path);
    dl_json_add_str(step, "tree", tree);
    dl_json_add_strs(step, "files", files);
    DL_TRY(run_step(self, step, OWN_CODE, &result, err));
    *generated = dl_json_strs(self->arena, result, "generated");
    dl_strs copied = dl_json_strs(self->arena, result, "copied");
    if (copied.len > 0) {
        dl_warn(&self->context->events,
                "the source of %s has no %s under that name, so edits will not reach it",
                self->title, dl_join(self->arena, &copied, ", "));
    }
    return take_text(self, result, "wheel", &wheel->path, err);
}
