/* PyTorch, TensorFlow, JAX and other GPU libraries in the examined Python. */
#include <ctype.h>

#include "checks.h"
#include "dlenv/binary/contents.h"
#include "dlenv/pep.h"

/* One framework: what importing it showed, completed from the catalog. */
typedef struct {
    const dl_framework *kind;
    const dl_package *package;
    const dl_build *build; /* or NULL */
    dl_check_report report;
    const char *title; /* "torch 2.5.1" */
    const char *cuda;  /* NULL for a CPU build, and where unknown */
    const char *capabilities;
    bool is_cpu_build;
    bool imported;
} installed;

/* Returns the build's label, such as "cu124" or "cpu", or NULL. PyPI's wheels have no label in
 * their versions, but keep it in version.py. */
static const char *label_of(const dl_doctor *doctor, const dl_package *package)
{
    size_t size = 0;
    const char *file = dl_format(doctor->arena, "%s/%s/version.py", package->site, package->name);
    const char *text =
        strstr(dl_probe_read(doctor->arena, file, 4 * DL_KIB, &size), "__version__ =");
    const char *version = strchr(package->version, '+') || !text
                              ? package->version
                              : dl_strndup(doctor->arena, text, strcspn(text, "\n"));
    const char *plus = strchr(version, '+');
    if (!plus) {
        return NULL;
    }
    return dl_strndup(doctor->arena, plus + 1, strcspn(plus + 1, "'\"."));
}

static const char *without_label(const dl_doctor *doctor, const char *version)
{
    return dl_strndup(doctor->arena, version, strcspn(version, "+"));
}

/* Returns the GPU capabilities in the library that holds a framework's kernels, or NULL. */
static const char *capabilities_in_files(const dl_doctor *doctor, const installed *it)
{
    dl_strs files =
        dl_json_strs(doctor->arena, dl_json_get(doctor->libraries, "kernels"), it->kind->module);
    DL_EACH (file, &files) {
        const char *found = dl_binary_capabilities(
            doctor->arena, dl_path_join(doctor->arena, it->package->site, *file));
        if (found) {
            return found;
        }
    }
    return NULL;
}

static dl_status import(dl_doctor *doctor, installed *it, dl_error *err)
{
    const char *module = it->kind->module;
    dl_step(&doctor->context->events, "Importing %s", module);
    DL_TRY(dl_check_framework(doctor->arena, &doctor->subject, &doctor->site, it->kind, 0,
                              &it->report, err));
    const dl_check *imported = dl_check_find(&it->report, module, DL_CHECK_PASS);
    const char *label = label_of(doctor, it->package);
    it->title = dl_format(doctor->arena, "%s %s", it->package->name, it->package->version);
    it->build = dl_catalog_build(doctor->catalog, module, it->package->version, doctor->machine.os);
    it->imported = imported != NULL;
    if (imported) {
        it->cuda = dl_json_str(imported->facts, "cuda");
        it->capabilities = dl_json_str(imported->facts, "capabilities");
        it->is_cpu_build = !it->cuda;
        if (dl_eq(it->cuda, "unstated") && it->build) {
            it->cuda = it->build->cuda;
        }
        dl_strs libraries = dl_json_strs(doctor->arena, imported->facts, "libraries");
        DL_EACH (library, &libraries) {
            DL_PUSH(doctor->arena, &doctor->observed, *library);
        }
    } else {
        it->cuda = it->build ? it->build->cuda : dl_tag_cuda(doctor->arena, label);
        it->is_cpu_build = dl_eq(label, "cpu");
    }
    if (!it->capabilities && doctor->machine.gpus.len > 0) {
        it->capabilities = capabilities_in_files(doctor, it);
    }
    if (!it->capabilities && !imported && it->build) {
        it->capabilities = it->build->capabilities;
    }
    it->cuda = it->cuda && isdigit((unsigned char)it->cuda[0]) ? it->cuda : NULL;
    return DL_OK;
}

static void check_cpu_build(dl_doctor *doctor, const installed *it, bool another_has_gpu)
{
    const char *platform =
        dl_platform_name(doctor->arena, doctor->machine.os, doctor->machine.arch);
    const char *module = it->kind->module;
    dl_strs values = DL_WITH("name", module);
    dl_diagnosed(doctor, "cpu-build", values, "%s in %s has no CUDA code", it->title,
                 dl_shown(doctor, it->package->site))
        ->is_fault = !another_has_gpu;
    dl_rules rules = dl_catalog_rules(doctor->arena, doctor->catalog, "cpu", module,
                                      it->package->version, platform);
    DL_EACH (rule, &rules) {
        dl_diagnosed(doctor, "cpu-build", values, "%s", (*rule)->reason);
    }
}

static void check_architectures(dl_doctor *doctor, const installed *it)
{
    DL_EACH (gpu, &doctor->machine.gpus) {
        dl_gpu_code code = DL_CODE_NATIVE;
        if (it->capabilities && gpu->capability) {
            code = dl_gpu_code_for(it->capabilities, gpu->capability);
        }
        if (code != DL_CODE_NATIVE) {
            dl_diagnosed(doctor,
                         code == DL_CODE_NONE ? "architecture-missing" : "architecture-by-ptx",
                         DL_WITH("name", it->kind->module), "%s has code for %s, but %s is %s",
                         it->title, it->capabilities, gpu->name, gpu->capability);
        }
    }
}

/* The version that the catalog pairs with this build, or NULL. */
static const char *paired_version(const dl_doctor *doctor, const installed *it,
                                  const char *companion)
{
    const char *pins = it->build && it->build->companions ? it->build->companions : "";
    return dl_number_after(doctor->arena, pins, dl_format(doctor->arena, "%s==", companion));
}

/* Whether the companion is new enough to work with any torch of the same major CUDA version. */
static bool takes_other_minor(const dl_doctor *doctor, const installed *it,
                              const dl_package *companion, const char *label)
{
    const char *cuda = dl_tag_cuda(doctor->arena, label);
    dl_rules rules = dl_catalog_rules(doctor->arena, doctor->catalog, "any-minor", companion->name,
                                      companion->version, NULL);
    return rules.len && cuda && dl_major(cuda) == dl_major(it->cuda);
}

static void check_companion(dl_doctor *doctor, const installed *it, const dl_package *companion)
{
    const char *tag = it->cuda ? dl_cuda_tag(doctor->arena, it->cuda) : NULL;
    const char *label = label_of(doctor, companion),
               *paired = paired_version(doctor, it, companion->name);
    const char *version = without_label(doctor, companion->version);
    dl_strs values = DL_WITH("name", companion->name, "tag", tag, "cuda", it->cuda, "torch",
                             dl_format(doctor->arena, "torch==%s", it->package->version));
    if (tag && label && !dl_eq(label, tag) && !takes_other_minor(doctor, it, companion, label) &&
        (dl_eq(label, "cpu") || dl_tag_cuda(doctor->arena, label))) {
        dl_diagnosed(doctor, "cu-tags-differ", values, "%s is the %s build, but %s %s is %s",
                     it->title, tag, companion->name, version, label);
    } else if (tag && paired && dl_compare_dotted(paired, version) != 0 &&
               dl_check_find(&it->report, companion->name, DL_CHECK_FAIL)) {
        dl_diagnosed(doctor, "companion-version", values, "%s goes with %s %s, but this is %s",
                     it->title, companion->name, paired, version);
    }
}

static void check_numpy(dl_doctor *doctor, const installed *it)
{
    const dl_package *numpy = dl_site_package(&doctor->site, "numpy");
    const char *platform =
        dl_platform_name(doctor->arena, doctor->machine.os, doctor->machine.arch);
    dl_rules rules = dl_catalog_rules(doctor->arena, doctor->catalog, "constrain", it->kind->module,
                                      it->package->version, platform);
    DL_EACH (rule, &rules) {
        const char *wanted = (*rule)->value;
        if (numpy && dl_starts(wanted, "numpy<") &&
            !dl_version_satisfies(numpy->version, wanted + strlen("numpy"))) {
            dl_diagnosed(doctor, "numpy-too-new",
                         DL_WITH("name", it->kind->module, "requirement", wanted),
                         "%s needs %s, but NumPy is %s", it->title, wanted, numpy->version);
        }
    }
}

/* The folder that a library would come from: a wheel's, else the loader's choice. Or NULL. */
static const char *source_of(const dl_doctor *doctor, const char *name)
{
    dl_copies copies = dl_loader_find(doctor, name, NULL, NULL);
    const char *wheel = dl_wheel_dir_with(doctor, name);
    if (wheel || copies.len == 0) {
        return wheel;
    }
    return copies.items[0].dir;
}

static void require_for_tensorflow(dl_doctor *doctor, const installed *it, const char *library,
                                   const char *name, const dl_strs *values)
{
    dl_strs others =
        dl_loader_names(doctor, dl_library_patterns(doctor, dl_library_entry(doctor, library)));
    if (!source_of(doctor, name)) {
        dl_diagnosed(doctor, "tensorflow-libraries", *values,
                     "%s needs %s, but the loader finds %s", it->title, name,
                     others.len ? dl_join(doctor->arena, &others, " and ") : "none");
    }
}

/* TensorFlow loads CUDA and cuDNN by name on first use, and runs on the CPU if it cannot. */
static void check_tensorflow(dl_doctor *doctor, const installed *it)
{
    const dl_check *imported = dl_check_find(&it->report, it->kind->module, DL_CHECK_PASS);
    const char *cudnn = NULL;
    if (it->build) {
        cudnn = it->build->cudnn;
    } else if (imported) {
        cudnn = dl_json_str(imported->facts, "cudnn");
    }
    if (!cudnn) {
        return;
    }
    /* Up to CUDA 11 the runtime's name has a minor version too. */
    long major = strtol(it->cuda, NULL, 10), generation = strtol(cudnn, NULL, 10);
    const char *suffix = it->cuda;
    if (major > 11) {
        suffix = dl_format(doctor->arena, "%ld", major);
    } else if (major == 11) {
        suffix = "11.0";
    }
    const char *runtime = doctor->windows ? dl_format(doctor->arena, "cudart64_%s.dll",
                                                      dl_replace(doctor->arena, suffix, ".", ""))
                                          : dl_format(doctor->arena, "libcudart.so.%s", suffix);
    const char *dnn = dl_format(
        doctor->arena, doctor->windows ? "cudnn64_%ld.dll" : "libcudnn.so.%ld", generation);
    dl_strs values = DL_WITH("version", it->package->version, "cuda", it->cuda, "cudnn", cudnn);
    require_for_tensorflow(doctor, it, "cudart", runtime, &values);
    require_for_tensorflow(doctor, it, "cudnn", dnn, &values);
    DL_EACH (found, &doctor->cudnns) {
        if (found->version && strtol(found->version, NULL, 10) == generation &&
            dl_same_file(doctor, found->dir, source_of(doctor, dnn)) &&
            (dl_compare_dotted(found->version, cudnn) < 0 ||
             !dl_dotted_starts(it->cuda, found->cuda))) {
            dl_diagnosed(doctor, "tensorflow-libraries", values,
                         "%s needs cuDNN %s or later for CUDA %ld, but %s has %s for CUDA %s",
                         it->title, cudnn, major, dl_shown(doctor, found->dir), found->version,
                         found->cuda);
        }
    }
}

/* Checks that the wheel's cuDNN is for this CUDA: cuDNN wheels for different CUDAs share files. */
static void check_wheel_cudnn(dl_doctor *doctor, const installed *it)
{
    DL_EACH (found, &doctor->cudnns) {
        if (found->cuda && dl_is_wheel_dir(doctor, found->dir) &&
            !dl_dotted_starts(it->cuda, found->cuda)) {
            const char *name =
                dl_format(doctor->arena, "nvidia-cudnn-cu%ld", strtol(it->cuda, NULL, 10));
            const dl_package *wheel = dl_site_package(&doctor->site, name);
            dl_diagnosed(
                doctor, "cudnn-other-cuda",
                DL_WITH("case", "wheel", "dir", dl_shown(doctor, found->dir), "wheel",
                        wheel ? dl_format(doctor->arena, "%s==%s", name, wheel->version) : name),
                "this cuDNN is made for CUDA %s, but %s for CUDA %s", found->cuda, it->title,
                it->cuda);
        }
    }
}

static void check_gpu_build(dl_doctor *doctor, const installed *it)
{
    dl_require_driver(doctor, it->cuda,
                      dl_format(doctor->arena, "%s (CUDA %s)", it->title, it->cuda));
    check_architectures(doctor, it);
    if (dl_eq(it->kind->module, "tensorflow")) {
        check_tensorflow(doctor, it);
    } else {
        check_wheel_cudnn(doctor, it);
    }
    dl_strs companions = dl_fields(doctor->arena, it->kind->companions, " ");
    DL_EACH (name, &companions) {
        const dl_package *companion = dl_site_package(&doctor->site, *name);
        if (companion) {
            check_companion(doctor, it, companion);
        }
    }
}

/* Returns a fault that may explain a failed import, or NULL: a shadowed library, or a fault of this
 * framework, whose findings start at index `own`. */
static dl_finding *likely_cause(dl_doctor *doctor, size_t own)
{
    DL_EACH (finding, &doctor->diagnosis->findings) {
        bool is_own = finding >= doctor->diagnosis->findings.items + own &&
                      finding->link == DL_LINK_FRAMEWORK;
        if (finding->is_fault && (is_own || dl_eq(finding->id, "library-shadowed"))) {
            return finding;
        }
    }
    return NULL;
}

/* Records a failed import with no known cause. Its error may still name a missing library. */
static void blame_package(dl_doctor *doctor, const dl_package *package, const dl_check *failed,
                          bool explained)
{
    if (strstr(failed->detail, "cannot open shared object")) {
        size_t before = dl_fault_count(doctor);
        dl_look_for_libraries(doctor, failed->detail);
        explained = explained || dl_fault_count(doctor) > before;
    }
    const char *which = "";
    if (explained) {
        which = "explained";
    } else if (dl_is_locked(doctor, package)) {
        which = "prefix";
    }
    const char *wheel = dl_format(doctor->arena, "%s==%s", package->name, package->version);
    dl_diagnosed(doctor, "framework-error",
                 DL_WITH("case", which, "name", package->name, "wheel", wheel), "%s: %s",
                 failed->name, failed->detail);
}

/* Checks a framework. An error becomes evidence for its likely cause, or else a fault of its
 * own. */
static void judge(dl_doctor *doctor, const installed *it, bool another_has_gpu, bool explained)
{
    size_t known = doctor->diagnosis->findings.len;
    const dl_check *failed = dl_check_find(&it->report, NULL, DL_CHECK_FAIL);
    if (failed) {
        dl_find_missing_dlls(
            doctor, dl_format(doctor->arena, "%s/%s/lib", it->package->site, it->kind->module),
            "*.dll", DL_LINK_FRAMEWORK);
    }
    check_numpy(doctor, it);
    if (it->cuda) {
        check_gpu_build(doctor, it);
    }
    dl_finding *cause = failed ? likely_cause(doctor, known) : NULL;
    if (cause) {
        DL_PUSH(doctor->arena, &cause->evidence,
                dl_format(doctor->arena, "%s: %s", failed->name, failed->detail));
    } else if (failed) {
        blame_package(doctor, it->package, failed, explained);
    }
    if (it->is_cpu_build) {
        check_cpu_build(doctor, it, another_has_gpu);
    }
}

static dl_status examine_gpu_libraries(dl_doctor *doctor, bool explained, size_t *count,
                                       dl_error *err)
{
    dl_check_request subject = doctor->subject;
    dl_check_report report = {0};
    subject.lock = NULL; /* skip the import of every requested package: the self-test does it */
    DL_TRY(dl_check_packages(doctor->arena, doctor->context, &subject, &doctor->site, 0, &report,
                             err));
    for (const dl_framework *kind = dl_gpu_libraries; kind->module; kind++) {
        const dl_package *package = dl_site_package(&doctor->site, kind->packages);
        if (!package) {
            continue;
        }
        (*count)++;
        dl_link_has(doctor, DL_LINK_FRAMEWORK, "%s %s", package->name, package->version);
        const dl_check *failed = dl_check_find(&report, kind->module, DL_CHECK_FAIL);
        if (failed) {
            blame_package(doctor, package, failed, explained);
        }
    }
    return DL_OK;
}

dl_status dl_examine_frameworks(dl_doctor *doctor, dl_error *err)
{
    DL_VEC(installed) all = {0};
    bool any_has_gpu = false;
    for (const dl_framework *kind = dl_frameworks; kind->module; kind++) {
        installed it = {.kind = kind, .package = dl_site_package(&doctor->site, kind->packages)};
        if (it.package) {
            DL_TRY(import(doctor, &it, err));
            if (it.cuda) {
                dl_link_has(doctor, DL_LINK_FRAMEWORK, "%s for CUDA %s", it.title, it.cuda);
            } else if (it.is_cpu_build) {
                dl_link_has(doctor, DL_LINK_FRAMEWORK, "%s, a CPU build", it.title);
            } else {
                dl_link_has(doctor, DL_LINK_FRAMEWORK, "%s", it.title);
            }
            any_has_gpu |= it.cuda || (!it.is_cpu_build && it.imported);
            DL_PUSH(doctor->arena, &all, it);
        }
    }
    dl_examine_shadows(doctor);
    bool explained = dl_fault_count(doctor) > 0;
    DL_EACH (it, &all) {
        judge(doctor, it, any_has_gpu, explained);
    }
    size_t libraries = 0;
    DL_TRY(examine_gpu_libraries(doctor, explained, &libraries, err));
    if (all.len + libraries > 0) {
        dl_link_has(doctor, DL_LINK_FRAMEWORK, "(Python %s, %s)", doctor->site.version,
                    dl_shown(doctor, doctor->site.python));
    } else if (doctor->site.python) {
        dl_diagnosed(doctor, "no-framework", DL_PLAIN, "%s has no PyTorch, TensorFlow or JAX",
                     dl_shown(doctor, doctor->site.python));
    }
    return DL_OK;
}
