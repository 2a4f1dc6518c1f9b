/* Each cuDNN that a program could load: the toolkit's, the system's and the wheels'. */
#include "checks.h"
#include "dlenv/binary.h"
#include "dlenv/prefix/journal.h"

/* A folder that holds cuDNN's files. */
typedef struct {
    const char *dir;
    const char *header; /* the version in its headers, or NULL */
    const char *major;  /* the major version of its newest cuDNN */
    bool in_wheel;
    dl_strs files;
    dl_strs values; /* placeholder values for its findings */
} folder;

static bool is_below(const char *path, const char *root)
{
    return root && dl_path_is_inside(path, root);
}

/* Returns the values for a folder's findings. The remedy depends on who installed this cuDNN. */
static dl_strs values_for(const dl_doctor *doctor, const folder *here)
{
    const dl_prefix *prefix = doctor->prefix;
    const dl_package *wheel = NULL;
    if (here->in_wheel) {
        bool in_torch = dl_ends(here->dir, "/torch/lib");
        wheel = dl_site_package(&doctor->site, in_torch ? "torch" : "nvidia-cudnn-cu*");
    }
    bool ours = prefix && is_below(here->dir, prefix->cuda) && dl_lock_cudnn(&prefix->lock);
    const char *root = doctor->toolkit.path, *cuda = doctor->toolkit.version;
    const char *which = "";
    if (wheel && !dl_is_locked(doctor, wheel)) {
        which = "wheel";
    } else if (wheel || ours) {
        which = "prefix";
    } else if (cuda && is_below(here->dir, root)) {
        which = "toolkit";
    }
    return DL_WITH("case", which, "dir", dl_shown(doctor, here->dir), "root",
                   root ? dl_shown(doctor, root) : NULL, "cuda", cuda, "major", here->major,
                   "wheel",
                   wheel ? dl_format(doctor->arena, "%s==%s", wheel->name, wheel->version) : NULL);
}

/* "9" for libcudnn_ops.so.9.5.0 and for cudnn_ops64_9.dll; NULL for a name without one. */
static const char *major_of(const dl_doctor *doctor, const char *file)
{
    const char *version = dl_number_after(doctor->arena, file, doctor->windows ? "64_" : ".so.");
    if (!version) {
        return NULL;
    }
    return dl_strndup(doctor->arena, version, strcspn(version, "."));
}

/* Returns false if a file is truncated, since loading it would only crash. */
static bool check_files(dl_doctor *doctor, const folder *here)
{
    bool whole = true;
    DL_EACH (file, &here->files) {
        const char *path = dl_path_join(doctor->arena, here->dir, *file);
        dl_stat stat = dl_stat_link(path);
        if (stat.kind == DL_REGULAR && dl_binary_read(doctor->arena, path).cut_short) {
            dl_diagnosed(doctor, "cudnn-incomplete", here->values, "%s is cut short, at %s", *file,
                         dl_format_size(doctor->arena, stat.size));
            whole = false;
        }
        if (!dl_glob("*.so.*.*.*", *file)) {
            continue;
        }
        const char *link =
            dl_format(doctor->arena, "%.*s.so.%s", (int)(strstr(*file, ".so.") - *file), *file,
                      major_of(doctor, *file));
        dl_stat copy = dl_stat_link(dl_path_join(doctor->arena, here->dir, link));
        if (copy.kind == DL_REGULAR && copy.size == stat.size) {
            dl_strs values = DL_WITH("version", strstr(*file, ".so.") + 4, "major",
                                     major_of(doctor, *file), "dir", here->dir);
            dl_diagnosed(doctor, "cudnn-copied-links", values, "%s is a copy of %s, not a link",
                         link, *file);
        }
    }
    return whole;
}

/* Loads this cuDNN in a child process, which is the only sure test. */
static dl_status load(dl_doctor *doctor, const folder *here, const char *major, dl_check *result,
                      dl_error *err)
{
    dl_strs arguments = DL_WITH("--no-gpu", "--quick", "--cudnn", major, here->dir);
    /* Also pass the folders that links lead to: linking to a complete cuDNN elsewhere is valid. */
    DL_EACH (file, &here->files) {
        const char *real =
            dl_path_real(doctor->arena, dl_path_join(doctor->arena, here->dir, *file));
        dl_strs_add(doctor->arena, &arguments,
                    real ? dl_path_parent(doctor->arena, real) : here->dir);
    }
    dl_check_request request = doctor->subject;
    dl_check_report report = {0};
    /* Put this folder first on LD_LIBRARY_PATH. Another step reports copies that would hide it. */
    const char *rest = dl_doctor_variable(doctor, "LD_LIBRARY_PATH");
    request.env = DL_PLAIN;
    DL_EACH (change, &doctor->subject.env) {
        if (!dl_starts(*change, "LD_LIBRARY_PATH")) {
            DL_PUSH(doctor->arena, &request.env, *change);
        }
    }
    DL_PUSH(doctor->arena, &request.env,
            dl_format(doctor->arena, "LD_LIBRARY_PATH=%s%s%s", here->dir, rest ? ":" : "",
                      dl_or(rest, "")));
    DL_TRY(dl_check_native(doctor->arena, &request, &arguments, &report, err));
    if (report.checks.len) {
        *result = report.checks.items[0];
    } else {
        *result = (dl_check){.status = DL_CHECK_FAIL, .detail = ""};
    }
    return DL_OK;
}

static void explain_failure(dl_doctor *doctor, const folder *here, const dl_check *result)
{
    size_t before = dl_fault_count(doctor);
    if (dl_eq(result->cause, "cudnn-outside")) {
        dl_diagnosed(doctor, "cudnn-outside",
                     DL_WITH("dir", dl_shown(doctor, here->dir), "version", result->version,
                             "major", here->major),
                     "%s", result->detail);
        return;
    }
    if (!result->cause && result->path) {
        dl_find_missing_dlls(doctor, here->dir, "cudnn*.dll", DL_LINK_CUDNN);
    }
    if (dl_fault_count(doctor) == before) {
        const char *id = "cudnn-broken";
        if (result->cause && dl_json_get(doctor->faults, result->cause)) {
            id = result->cause;
        } else if (dl_starts(result->detail, "no cudnn library")) {
            id = "cudnn-incomplete";
        }
        dl_diagnosed(doctor, id, here->values, "%s", result->detail);
    }
}

static void check_fit(dl_doctor *doctor, const folder *here, const dl_cudnn_found *found)
{
    const dl_cudnn_line *line = dl_catalog_cudnn_line(doctor->catalog, found->version);
    const dl_gpu *gpu = line ? dl_gpu_below(doctor, line->min_capability) : NULL;
    const char *toolkit = doctor->toolkit.version;
    if (gpu) {
        dl_diagnosed(doctor, "cudnn-architecture", DL_PLAIN,
                     "cuDNN %s needs capability %s, but %s has %s", found->version,
                     line->min_capability, gpu->name, gpu->capability);
    }
    if (doctor->windows && line && line->zlibwapi && !here->in_wheel) {
        dl_require_library(doctor, "zlibwapi.dll", here->dir, DL_LINK_CUDNN);
    }
    bool serves_toolkit =
        !here->in_wheel && (doctor->cudnns.len == 1 || is_below(here->dir, doctor->toolkit.path));
    if (serves_toolkit && toolkit && !dl_dotted_starts(toolkit, found->cuda)) {
        dl_diagnosed(doctor, "cudnn-other-cuda", here->values,
                     "this cuDNN is made for CUDA %s, but the toolkit is CUDA %s", found->cuda,
                     toolkit);
    }
    if (here->header && strtol(here->header, NULL, 10) == strtol(found->version, NULL, 10) &&
        !dl_eq(here->header, found->version)) {
        dl_diagnosed(doctor, "cudnn-mixed", here->values,
                     "its headers are %s, but its libraries are %s", here->header, found->version);
    }
}

static dl_status examine_major(dl_doctor *doctor, const folder *here, const char *major, bool whole,
                               dl_error *err)
{
    dl_check result = {.status = DL_CHECK_SKIP};
    uint64_t cuda = 0;
    if (whole) {
        DL_TRY(load(doctor, here, major, &result, err));
    }
    dl_cudnn_found found = {.dir = here->dir};
    if (result.version && dl_json_u64(result.facts, "cuda", &cuda)) {
        found.version = result.version;
        found.cuda = dl_format(doctor->arena, "%" PRIu64, cuda);
    }
    DL_PUSH(doctor->arena, &doctor->cudnns, found);
    dl_link_has(doctor, DL_LINK_CUDNN, "%s%s%s in %s", dl_or(found.version, major),
                found.cuda ? " for CUDA " : "", dl_or(found.cuda, ""), dl_shown(doctor, here->dir));
    if (result.status == DL_CHECK_FAIL) {
        explain_failure(doctor, here, &result);
    } else if (found.version) {
        check_fit(doctor, here, &found);
    }
    return DL_OK;
}

static dl_status examine_folder(dl_doctor *doctor, folder here, dl_error *err)
{
    here.dir = dl_path_real(doctor->arena, here.dir);
    DL_EACH (known, &doctor->cudnns) {
        if (dl_eq(known->dir, here.dir)) {
            here.dir = NULL;
        }
    }
    if (!here.dir) {
        return DL_OK;
    }
    dl_strs names = dl_names_in(doctor, here.dir), majors = {0};
    DL_EACH (name, &names) {
        const char *major = NULL;
        if (dl_matches_any(doctor, "libcudnn*.so.* cudnn*64_*.dll", *name)) {
            major = major_of(doctor, *name);
        }
        if (major && *major > '0') {
            DL_PUSH(doctor->arena, &here.files, *name);
            dl_strs_add(doctor->arena, &majors, major);
            if (here.major && dl_compare_dotted(here.major, major) > 0) {
                here.major = here.major;
            } else {
                here.major = major;
            }
        }
    }
    here.values = values_for(doctor, &here);
    bool whole = check_files(doctor, &here);
    DL_EACH (major, &majors) {
        DL_TRY(examine_major(doctor, &here, *major, whole, err));
    }
    return DL_OK;
}

static dl_status examine_toolkit(dl_doctor *doctor, const char *root, dl_error *err)
{
    dl_toolkit toolkit = {0};
    dl_strs dirs = dl_toolkit_library_dirs(doctor, root);
    size_t before = doctor->cudnns.len;
    dl_probe_toolkit(doctor->arena, root, &toolkit);
    DL_EACH (dir, &dirs) {
        DL_TRY(examine_folder(doctor, (folder){.dir = *dir, .header = toolkit.cudnn}, err));
    }
    /* A distribution's toolkit is /usr, whose libraries lie elsewhere. */
    if (toolkit.cudnn && doctor->cudnns.len == before && !dl_eq(toolkit.path, "/usr")) {
        folder here = {.dir = dirs.len ? dirs.items[0] : toolkit.path,
                       .major = dl_split(doctor->arena, toolkit.cudnn, '.').items[0]};
        dl_diagnosed(doctor, "cudnn-incomplete", values_for(doctor, &here),
                     "the toolkit has the headers of cuDNN %s, but none of its libraries",
                     toolkit.cudnn);
    }
    return DL_OK;
}

dl_status dl_examine_cudnn(dl_doctor *doctor, dl_error *err)
{
    const char *named = doctor->subject.cuda_home;
    if (named || doctor->toolkit.path) {
        DL_TRY(examine_toolkit(doctor, dl_or(named, doctor->toolkit.path), err));
    }
    /* Skip the system's cuDNN for a prefix, or if the named toolkit has its own. */
    bool enough = (named && doctor->cudnns.len > 0) || doctor->prefix;
    dl_strs names = dl_loader_names(
        doctor, enough ? "" : dl_library_patterns(doctor, dl_library_entry(doctor, "cudnn")));
    DL_EACH (name, &names) {
        dl_copies copies = dl_loader_find(doctor, *name, NULL, NULL);
        if (copies.len > 0 && !dl_is_wheel_dir(doctor, copies.items[0].dir)) {
            DL_TRY(examine_folder(doctor, (folder){.dir = copies.items[0].dir}, err));
        }
    }
    DL_EACH (dir, &doctor->site.library_dirs) {
        DL_TRY(examine_folder(doctor, (folder){.dir = *dir, .in_wheel = true}, err));
    }
    return DL_OK;
}
