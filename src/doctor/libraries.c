/* Finding wheels' libraries that other copies hide, and libraries that are missing. */
#include "checks.h"
#include "dlenv/binary.h"

typedef struct {
    const char *dir, *name;
    dl_binary binary;
} wheel_library;
typedef DL_VEC(wheel_library) wheel_libraries;

bool dl_is_locked(const dl_doctor *doctor, const dl_package *package)
{
    if (!doctor->prefix || !dl_path_is_inside(package->site, doctor->prefix->dir)) {
        return false;
    }
    DL_EACH (artifact, &doctor->prefix->lock.artifacts) {
        if (dl_is_wheel(artifact) && dl_eq(artifact->name, package->name)) {
            return dl_eq_nocase(artifact->version, package->version);
        }
    }
    const dl_artifact *supplier = dl_lock_conda_project(&doctor->prefix->lock, package->name);
    return supplier && dl_starts(package->version, supplier->version);
}

bool dl_is_wheel_dir(const dl_doctor *doctor, const char *dir)
{
    DL_EACH (known, &doctor->site.library_dirs) {
        if (dl_same_file(doctor, *known, dir)) {
            return true;
        }
    }
    return false;
}

const char *dl_wheel_dir_with(const dl_doctor *doctor, const char *name)
{
    DL_EACH (dir, &doctor->site.library_dirs) {
        if (dl_is_file(dl_path_join(doctor->arena, *dir, name))) {
            return *dir;
        }
    }
    return NULL;
}

static wheel_libraries read_wheel_libraries(const dl_doctor *doctor)
{
    wheel_libraries found = {0};
    dl_strs dirs = {0};
    const dl_package *torch = dl_site_package(&doctor->site, "torch");
    if (torch) {
        DL_PUSH(doctor->arena, &dirs, dl_path_join(doctor->arena, torch->site, "torch/lib"));
    }
    DL_EACH (dir, &doctor->site.library_dirs) {
        dl_strs_add(doctor->arena, &dirs, *dir);
    }
    DL_EACH (dir, &dirs) {
        dl_strs names = dl_names_in(doctor, *dir);
        DL_EACH (name, &names) {
            if (dl_matches_any(doctor, "*.so *.so.* *.dll", *name)) {
                dl_binary binary =
                    dl_binary_read(doctor->arena, dl_path_join(doctor->arena, *dir, *name));
                DL_PUSH(doctor->arena, &found, (wheel_library){*dir, *name, binary});
            }
        }
    }
    return found;
}

/* Returns the copies of a wheel's library in load order. torch loads its libraries first and by
 * RPATH, which takes precedence over LD_LIBRARY_PATH. NVIDIA's libraries find each other by
 * RUNPATH, which does not. On Windows a wheel loads by full path. */
static dl_copies copies_for(const dl_doctor *doctor, const wheel_libraries *all,
                            const wheel_library *own)
{
    dl_strs home = DL_WITH(own->dir);
    const dl_strs *rpath = doctor->windows ? &home : NULL;
    DL_EACH (other, all) {
        if (!rpath && other->binary.rpath.len > 0 &&
            dl_strs_has(&other->binary.needed, own->name)) {
            rpath = &other->binary.rpath;
        }
    }
    dl_copies copies = dl_loader_find(doctor, own->name, rpath, &home);
    if (doctor->windows && copies.len > 0) {
        copies.items[0].why = "its wheel loads it by path";
    }
    /* If a framework was seen to load another copy, trust that over the computed order. */
    for (size_t i = 1; i < copies.len; i++) {
        if (dl_strs_has(&doctor->observed, dl_path_real(doctor->arena, copies.items[i].path))) {
            dl_copy seen = copies.items[i];
            seen.why = "the framework loads it first";
            memmove(&copies.items[1], &copies.items[0], i * sizeof seen);
            copies.items[0] = seen;
            break;
        }
    }
    return copies;
}

static void judge_shadow(dl_doctor *doctor, const cJSON *library, const wheel_library *own,
                         const dl_copy *taken)
{
    const char *path = dl_path_join(doctor->arena, own->dir, own->name);
    const char *patterns = dl_json_str(library, "wheel");
    const dl_package *wheel = patterns ? dl_site_package(&doctor->site, patterns) : NULL;
    const char *version = dl_version_in_name(doctor, taken->path);
    bool known = wheel && version;
    if (dl_is_wheel_dir(doctor, taken->dir) ||
        (known ? dl_dotted_starts(wheel->version, version)
               : dl_stat_path(path).size == dl_stat_path(taken->path).size)) {
        return;
    }
    bool newer = known && dl_compare_dotted(version, wheel->version) > 0;
    dl_strs values = DL_WITH("case", taken->by_variable ? "" : "preload", "library",
                             dl_json_str(library, "title"), "value",
                             dl_folders_without(doctor, "LD_LIBRARY_PATH", taken->dir));
    dl_finding *finding =
        dl_diagnosed(doctor, "library-shadowed", values, "%s%s%s (%s) hides the wheel's%s%s",
                     taken->path, version ? ", version " : "", dl_or(version, ""), taken->why,
                     wheel ? " " : "", wheel ? wheel->version : "");
    /* An earlier file of the same library may already have made this finding a fault. */
    bool was_fault = finding->evidence.len > 1 && finding->is_fault;
    finding->is_fault = was_fault || !newer || !dl_json_bool(library, "newer_serves");
}

void dl_examine_shadows(dl_doctor *doctor)
{
    wheel_libraries all = read_wheel_libraries(doctor);
    const cJSON *libraries = dl_json_get(doctor->libraries, "libraries"), *library = NULL;
    cJSON_ArrayForEach (library, libraries) {
        const char *parts = dl_json_str(library, "parts");
        DL_EACH (own, &all) {
            bool is_part = parts && dl_matches_any(doctor, parts, own->name);
            if (!is_part &&
                !dl_matches_any(doctor, dl_library_patterns(doctor, library), own->name)) {
                continue;
            }
            dl_copies copies = copies_for(doctor, &all, own);
            bool foreign = copies.len > 0 && !dl_is_wheel_dir(doctor, copies.items[0].dir);
            if (foreign) {
                judge_shadow(doctor, library, own, &copies.items[0]);
            }
            if (foreign || !is_part) {
                dl_note_loaded(doctor, "python", own->name, &copies);
            }
        }
    }
}

static bool can_find(const dl_doctor *doctor, const char *name, const char *beside)
{
    return (beside && dl_is_file(dl_path_join(doctor->arena, beside, name))) ||
           dl_wheel_dir_with(doctor, name) || dl_loader_find(doctor, name, NULL, NULL).len > 0;
}

/* Returns the folders where libraries are often installed without being on the loader's path. */
static dl_strs places_off_path(const dl_doctor *doctor)
{
    dl_arena *arena = doctor->arena;
    dl_strs dirs =
        dl_strs_of(arena, doctor->site.library_dirs.items, doctor->site.library_dirs.len);
    dl_strs roots = DL_WITH(doctor->toolkit.path);
    const char *local = dl_system_path(arena, "/usr/local");
    dl_strs names = dl_names_in(doctor, local);
    DL_EACH (name, &names) {
        if (dl_starts(*name, "cuda")) {
            DL_PUSH(arena, &roots, dl_path_join(arena, local, *name));
        }
    }
    DL_EACH (root, &roots) {
        dl_strs own = dl_toolkit_library_dirs(doctor, *root);
        DL_EACH (dir, &own) {
            dl_strs_add(arena, &dirs, *dir);
        }
    }
    const dl_package *tensorrt = dl_site_package(&doctor->site, "tensorrt*libs");
    if (tensorrt) {
        DL_PUSH(arena, &dirs, dl_path_join(arena, tensorrt->site, "tensorrt_libs"));
    }
    const char *conda = dl_doctor_variable(doctor, "CONDA_PREFIX");
    if (conda) {
        DL_PUSH(arena, &dirs, dl_path_join(arena, conda, doctor->windows ? "Library/bin" : "lib"));
    }
    if (doctor->machine.wsl) {
        DL_PUSH(arena, &dirs, dl_system_path(arena, "/usr/lib/wsl/lib"));
    }
    return dirs;
}

const char *dl_dir_off_path(const dl_doctor *doctor, const char *name)
{
    dl_strs dirs = places_off_path(doctor);
    DL_EACH (dir, &dirs) {
        if (dl_is_file(dl_path_join(doctor->arena, *dir, name))) {
            return dl_shown(doctor, *dir);
        }
    }
    return NULL;
}

/* Returns the values for a missing library's finding. The library may be installed off the search
 * path; otherwise libraries.json may say what provides it. */
static dl_strs missing_values(const dl_doctor *doctor, const char *name, dl_link_id link)
{
    const char *which = "", *dir = dl_dir_off_path(doctor, name), *file = NULL;
    const cJSON *providers = dl_json_get(doctor->libraries, "providers"), *provider = NULL;
    cJSON_ArrayForEach (provider, providers) {
        if (dl_matches_any(doctor, provider->valuestring, name)) {
            which = provider->string;
        }
    }
    if (dl_eq(which, "driver")) {
        link = DL_LINK_DRIVER;
    }
    dl_copies driver = dl_loader_find(doctor, "libcuda.so.1", NULL, NULL);
    if (dir) {
        which = "off-path";
    } else if (dl_eq(name, "libcuda.so") && driver.len && !doctor->machine.wsl) {
        which = "driver-link";
        dir = driver.items[0].dir;
        file = driver.items[0].path;
    }
    return DL_WITH("case", which, "name", name, "dir", dir, "file", file, "link",
                   dl_link_name(link));
}

void dl_require_library(dl_doctor *doctor, const char *name, const char *beside, dl_link_id link)
{
    if (!can_find(doctor, name, beside)) {
        dl_require_on_path(doctor, name, link);
    }
}

void dl_require_on_path(dl_doctor *doctor, const char *name, dl_link_id link)
{
    if (dl_loader_find(doctor, name, NULL, NULL).len == 0) {
        dl_diagnosed(doctor, "library-missing", missing_values(doctor, name, link),
                     "no folder that the loader searches has %s", name);
    }
}

void dl_find_missing_dlls(dl_doctor *doctor, const char *dir, const char *patterns, dl_link_id link)
{
    const char *provided = dl_json_str(doctor->libraries, "always_there");
    dl_strs names = doctor->windows ? dl_names_in(doctor, dir) : DL_PLAIN;
    DL_EACH (name, &names) {
        if (!dl_matches_any(doctor, patterns, *name)) {
            continue;
        }
        dl_binary binary = dl_binary_read(doctor->arena, dl_path_join(doctor->arena, dir, *name));
        DL_EACH (needed, &binary.needed) {
            if (!dl_matches_any(doctor, provided, *needed) && !can_find(doctor, *needed, dir)) {
                dl_diagnosed(doctor, "library-missing", missing_values(doctor, *needed, link),
                             "%s needs it",
                             dl_shown(doctor, dl_path_join(doctor->arena, dir, *name)));
            }
        }
    }
}
