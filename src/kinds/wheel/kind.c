/* Wheels in a lock. */
#include "../rows.h"
#include "dlenv/archive.h"
#include "dlenv/pep.h"

#define MOST_NAMED 6

bool dl_is_wheel(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_WHEEL;
}

const dl_artifact *dl_lock_wheel(const dl_lock *lock, const char *name)
{
    return dl_lock_find(lock, DL_KIND_WHEEL, name);
}

/* PyTorch's builds hold their CUDA libraries or depend on wheels that do. The loader prefers
 * LD_LIBRARY_PATH to such a wheel's RUNPATH, which would mix two versions of cuDNN or cuBLAS. */
static bool brings_libraries(const dl_artifact *wheel)
{
    if (dl_starts(wheel->name, "nvidia-")) {
        return !dl_starts(wheel->name, "nvidia-ml-py"); /* it has no libraries */
    }
    return strstr(wheel->version, "+cu") ||
           (dl_eq(wheel->name, "torch") && !strstr(wheel->version, "+cpu"));
}

const dl_artifact *dl_lock_wheel_with_cuda(const dl_lock *lock)
{
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_is_wheel(artifact) && !artifact->carry_only && brings_libraries(artifact)) {
            return artifact;
        }
    }
    return NULL;
}

static int by_rank(const void *left, const void *right)
{
    const dl_artifact *a = *(const dl_artifact *const *)left;
    const dl_artifact *b = *(const dl_artifact *const *)right;
    if (a->yields_to.len != b->yields_to.len) {
        return a->yields_to.len < b->yields_to.len ? -1 : 1;
    }
    return strcmp(a->name, b->name);
}

dl_wheel_order dl_lock_wheel_order(dl_arena *arena, const dl_lock *lock)
{
    dl_wheel_order wheels = {0};
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_is_wheel(artifact) && !artifact->carry_only) {
            DL_PUSH(arena, &wheels, artifact);
        }
    }
    DL_SORT(&wheels, by_rank);
    return wheels;
}

dl_venv_layout dl_venv_layout_of(dl_arena *arena, const dl_lock *lock, const char *python)
{
    bool windows = lock->target.os == DL_WINDOWS;
    const char *site = NULL;
    if (dl_lock_is_conda_environment(lock)) {
        site = dl_lock_conda_site(arena, lock);
    }
    dl_venv_layout layout = {.root = site ? DL_CONDA_FOLDER : "venv",
                             .python = dl_major_minor(arena, python)};
    if (site) {
        layout.headers = windows ? "Include" : dl_format(arena, "include/python%s", layout.python);
    } else {
        layout.headers = dl_format(arena, "include/site/python%s", layout.python);
        if (windows) {
            site = "Lib/site-packages";
        } else {
            site = dl_format(arena, "lib/python%s/site-packages", layout.python);
        }
    }
    layout.site = dl_path_join(arena, layout.root, site);
    layout.scripts = dl_path_join(arena, layout.root, windows ? "Scripts" : "bin");
    layout.headers = dl_path_join(arena, layout.root, layout.headers);
    return layout;
}

const char *dl_wheel_destination(dl_arena *arena, const dl_venv_layout *layout, const char *project,
                                 const char *member, bool *is_script)
{
    const char *slash = strchr(member, '/');
    *is_script = false;
    if (!slash || slash - member <= 5 || !dl_starts(slash - 5, ".data/")) {
        return dl_path_join(arena, layout->site, member);
    }
    const char *scheme = slash + 1, *rest = strchr(scheme, '/');
    if (dl_starts(scheme, "purelib/") || dl_starts(scheme, "platlib/")) {
        return dl_format(arena, "%s%s", layout->site, rest);
    }
    if (dl_starts(scheme, "headers/")) {
        return dl_format(arena, "%s/%s%s", layout->headers, project, rest);
    }
    if (dl_starts(scheme, "scripts/")) {
        *is_script = true;
        return dl_format(arena, "%s%s", layout->scripts, rest);
    }
    if (!dl_starts(scheme, "data/")) {
        return NULL;
    }
    return dl_format(arena, "%s%s", layout->root, rest);
}

bool dl_wheel_misstates_version(const dl_artifact *wheel, const char *path)
{
    DL_SCRATCH(scratch);
    char *text = NULL;
    dl_metadata metadata;
    dl_error ignored;
    return strchr(wheel->version, '+') &&
           dl_zip_read_member(scratch, path, "*.dist-info/METADATA", 16 * DL_MIB, &text, NULL,
                              &ignored) == DL_OK &&
           text && dl_metadata_parse(scratch, text, &metadata, &ignored) == DL_OK &&
           !dl_eq(metadata.version.text, wheel->version);
}

static dl_strs requested_names(dl_arena *arena, const dl_lock *lock)
{
    dl_strs names = {0};
    for (size_t i = 0; i < DL_MIN(lock->requirements.len, MOST_NAMED); i++) {
        dl_requirement requirement;
        dl_error ignored;
        if (dl_requirement_parse(arena, lock->requirements.items[i], &requirement, &ignored) ==
            DL_OK) {
            DL_PUSH(arena, &names, requirement.name);
        }
    }
    return names;
}

/* Names the wheels that were requested or have a local label, and counts the rest. */
void dl_wheel_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts)
{
    dl_strs requested = requested_names(arena, lock);
    size_t named = 0, others = 0;
    DL_EACH (artifact, &lock->artifacts) {
        if (!dl_is_wheel(artifact)) {
            continue;
        }
        if (strchr(artifact->version, '+') || dl_strs_has(&requested, artifact->name)) {
            DL_PUSH(arena, parts, dl_format(arena, "%s %s", artifact->name, artifact->version));
            named++;
        } else {
            others++;
        }
    }
    if (others > 0) {
        DL_PUSH(
            arena, parts,
            dl_format(arena, "%zu %swheel%s", others, named > 0 ? "more " : "", dl_plural(others)));
    }
}

const char *dl_wheel_manual_step(dl_arena *arena, const dl_lock *lock, const dl_artifact *artifact)
{
    (void)arena;
    (void)lock;
    (void)artifact;
    return "python -m pip install --no-index --find-links Wheels --require-hashes -r "
           "requirements.txt";
}

const char *dl_lock_wheels_toolkit(dl_arena *arena, const dl_lock *lock)
{
    const dl_artifact *nvcc = dl_lock_wheel(lock, "nvidia-cuda-nvcc");
    if (!nvcc || nvcc->carry_only || lock->target.os != DL_LINUX) {
        return NULL;
    }
    return dl_format(arena, "nvidia/cu%.*s", (int)strcspn(nvcc->version, "."), nvcc->version);
}

bool dl_is_source(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_SOURCE;
}

bool dl_is_built_at_install(const dl_artifact *artifact)
{
    return artifact->install && artifact->install->backend;
}

bool dl_is_build_input(const dl_artifact *artifact)
{
    return dl_is_built_at_install(artifact) || artifact->kind == DL_KIND_BUILD_WHEEL;
}

bool dl_is_package(const dl_artifact *artifact)
{
    return dl_is_wheel(artifact) || dl_is_built_at_install(artifact);
}

const dl_artifact *dl_lock_package(const dl_lock *lock, const char *name)
{
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_is_package(artifact) && (!name || dl_eq(artifact->name, name))) {
            return artifact;
        }
    }
    return NULL;
}

const char *dl_editable_tree(dl_arena *arena, dl_os os, const char *name)
{
    return dl_format(arena, "%ssrc/%s", os == DL_WINDOWS ? "../../../" : "../../../../", name);
}

void dl_source_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts)
{
    DL_EACH (artifact, &lock->artifacts) {
        if (dl_is_built_at_install(artifact)) {
            DL_PUSH(arena, parts,
                    dl_format(arena, "%s %s to be built", artifact->name, artifact->version));
        }
    }
}

const char *dl_source_manual_step(dl_arena *arena, const dl_lock *lock, const dl_artifact *artifact)
{
    (void)lock;
    if (!dl_is_built_at_install(artifact)) {
        return dl_format(arena,
                         "Unpack Sources/%s, without its top folder, into src/%s\n"
                         "     beside the environment's folder.",
                         artifact->file, artifact->name);
    }
    return dl_format(arena,
                     "Unpack Sources/%s. For its project's folder, DIR:\n"
                     "     python -m pip install --no-index --no-deps %s",
                     artifact->file,
                     artifact->install->wheels.len
                         ? "Sources/*.whl\n     python -m pip install --no-index --no-deps "
                           "--no-build-isolation DIR"
                         : "--no-build-isolation DIR");
}
