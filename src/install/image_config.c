/* An image's configuration: that of its base image, with the prefix activated. */
#include "dlenv/catalog.h"
#include "image.h"

#define CREATED "2000-01-01T00:00:00Z"
#define USUAL_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
/* Where some Kubernetes services mount the node's driver. */
#define MOUNTED_DRIVER "/usr/local/nvidia"

const char *image_text(const job *self, const char *text)
{
    const char *prefix = self->image->prefix;
    return dl_replace(self->arena, text, self->dir, prefix);
}

static void set_variable(const job *self, dl_strs *env, const char *name, const char *value)
{
    const char *start = dl_format(self->arena, "%s=", name);
    const char *line = dl_format(self->arena, "%s%s", start, image_text(self, value));
    DL_EACH (each, env) {
        if (dl_starts(*each, start)) {
            *each = line;
            return;
        }
    }
    DL_PUSH(self->arena, env, line);
}

static void set_default(const job *self, dl_strs *env, const char *name, const char *value)
{
    if (!dl_oci_variable(env, name)) {
        set_variable(self, env, name, value);
    }
}

static void set_search_path(const job *self, dl_strs *env, const char *name, const dl_strs *first,
                            const char *last)
{
    dl_arena *arena = self->arena;
    const char *before = dl_oci_variable(env, name);
    dl_strs folders = copy_strings(arena, first), kept = dl_fields(arena, dl_or(before, ""), ":");
    DL_EACH (folder, &kept) {
        dl_strs_add(arena, &folders, *folder);
    }
    dl_strs_add(arena, &folders, last);
    set_variable(self, env, name, dl_join(arena, &folders, ":"));
}

static void set_variables(const job *self, dl_strs *env, const dl_variables *variables)
{
    DL_EACH (variable, variables) {
        if (variable->value) {
            set_variable(self, env, variable->name, variable->value);
        }
    }
}

/* The value of NVIDIA_REQUIRE_DRIVER. To NVIDIA's container toolkit, a space means "or" and a comma
 * "and". */
static const char *driver_requirement(const job *self, const dl_environment *environment)
{
    dl_buf text = {.arena = self->arena};
    uint64_t least = dl_major(self->lock->min_driver);
    dl_buf_printf(&text, "driver>=%" PRIu64, least);
    DL_EACH (branch, &environment->compat_branches) {
        if (dl_major(*branch) < least) {
            dl_buf_printf(&text, " driver>=%s,driver<%" PRIu64, *branch, dl_major(*branch) + 1);
        }
    }
    return text.data;
}

static dl_strs variables_of(const job *self)
{
    dl_arena *arena = self->arena;
    dl_prefix prefix = job_future(self);
    dl_environment environment = dl_prefix_environment(arena, &prefix, false);
    dl_strs env = {0};
    if (self->image->base) {
        env = copy_strings(arena, &self->image->base->env);
    }
    set_default(self, &env, "PATH", USUAL_PATH);
    set_search_path(self, &env, "PATH", &environment.path, MOUNTED_DRIVER "/bin");
    set_search_path(self, &env, "LD_LIBRARY_PATH", &environment.library_path,
                    MOUNTED_DRIVER "/lib64");
    set_variables(self, &env, &environment.variables);
    set_variables(self, &env, &environment.conda_variables);
    set_variable(self, &env, DL_ADDED_VARIABLE, dl_environment_added(arena, &environment));
    /* NVIDIA's container toolkit reads these. */
    set_default(self, &env, "NVIDIA_VISIBLE_DEVICES", "all");
    set_default(self, &env, "NVIDIA_DRIVER_CAPABILITIES", "compute,utility");
    const char *driver = self->lock->min_driver;
    if (driver) {
        set_variable(self, &env, "NVIDIA_REQUIRE_DRIVER", driver_requirement(self, &environment));
    }
    return env;
}

/* Returns the array or object under `key`. Creates an empty one if the member is absent or of
 * another type. */
static cJSON *member(cJSON *parent, const char *key, bool is_array)
{
    cJSON *found = dl_json_get(parent, key);
    if (is_array ? cJSON_IsArray(found) : cJSON_IsObject(found)) {
        return found;
    }
    cJSON_DeleteItemFromObjectCaseSensitive(parent, key);
    if (is_array) {
        return dl_json_add_array(parent, key);
    }
    return dl_json_add_object(parent, key);
}

static void replace_text(cJSON *parent, const char *key, const char *text)
{
    cJSON_DeleteItemFromObjectCaseSensitive(parent, key);
    dl_json_add_str(parent, key, text);
}

static void replace_list(cJSON *parent, const char *key, const dl_strs *list)
{
    cJSON_DeleteItemFromObjectCaseSensitive(parent, key);
    dl_json_add_strs(parent, key, list);
}

/* Makes the container source `activate` at start, if it needs to: what conda's activation scripts
 * set is known only when they run, and the need for forward compatibility only on the host. */
static void add_entry_point(const job *self, cJSON *settings)
{
    dl_arena *arena = self->arena;
    const dl_oci_base *base = self->image->base;
    bool has_hooks = job_placement(self, DL_CONDA_FOLDER "/etc/conda/activate.d") != NULL;
    if (!base || !(has_hooks || dl_lock_compat(self->lock))) {
        return;
    }
    bool has_bash = dl_oci_base_kind(base, "/bin/bash") != DL_ABSENT ||
                    dl_oci_base_kind(base, "/usr/bin/bash") != DL_ABSENT;
    dl_strs words = DL_STRS(arena, has_bash ? "bash" : "sh", "-c",
                            ". \"$" DL_ACTIVE_VARIABLE "/activate\"; exec \"$@\"", "dlenv");
    dl_strs earlier = dl_json_strs(arena, settings, "Entrypoint");
    DL_EACH (word, &earlier) {
        DL_PUSH(arena, &words, dl_strdup(arena, *word));
    }
    replace_list(settings, "Entrypoint", &words);
}

static const char *configuration(const job *self, const image_layers *layers)
{
    dl_arena *arena = self->arena;
    const dl_oci_base *base = self->image->base;
    cJSON *root = dl_json_new(arena);
    if (base) {
        dl_json_add_copy(root, "image", base->config);
    }
    cJSON *image = member(root, "image", false), *settings = member(image, "config", false);
    replace_text(image, "created", CREATED);
    replace_text(image, "os", "linux");
    replace_text(image, "architecture", dl_oci_architecture(self->lock->target.arch));
    dl_strs env = variables_of(self);
    replace_list(settings, "Env", &env);
    add_entry_point(self, settings);
    cJSON *files = member(image, "rootfs", false);
    replace_text(files, "type", "layers");
    /* An image's history must list every layer, or be absent. */
    bool has_history = !base || cJSON_GetArraySize(dl_json_get(image, "history")) > 0;
    DL_EACH (layer, layers) {
        dl_json_add_str(member(files, "diff_ids", true), NULL,
                        dl_format(arena, "sha256:%s", (*layer)->diff_id));
        if (has_history) {
            cJSON *step = dl_json_add_object(member(image, "history", true), NULL);
            dl_json_add_str(step, "created", CREATED);
            dl_json_add_str(step, "created_by", dl_format(arena, "dlenv: %s", (*layer)->title));
        }
    }
    return dl_json_print(arena, image);
}

dl_oci_manifest image_manifest(dl_arena *arena, const job *self, const image_layers *layers)
{
    const dl_oci_base *base = self->image->base;
    const char *lock = dl_lock_text(self->arena, self->lock);
    dl_oci_manifest image = {
        .config =
            dl_oci_text_blob(arena, DL_OCI_CONFIG, dl_strdup(arena, configuration(self, layers)))};
    cJSON *annotations = dl_json_new(self->arena);
    dl_json_add_str(annotations, "dlenv.lock.sha256", dl_sha256_of(arena, lock, strlen(lock)));
    if (base) {
        dl_json_add_str(annotations, "org.opencontainers.image.base.digest",
                        dl_format(arena, "sha256:%s", base->manifest.self.sha256));
        DL_EACH (layer, &base->manifest.layers) {
            DL_PUSH(arena, &image.layers, {layer->media_type, layer->sha256, .size = layer->size});
        }
    }
    DL_EACH (layer, layers) {
        DL_PUSH(arena, &image.layers,
                {DL_OCI_LAYER, dl_strdup(arena, (*layer)->sha256), .size = (*layer)->size});
    }
    dl_oci_manifest_seal(arena, &image, annotations);
    return image;
}
