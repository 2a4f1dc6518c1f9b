/* The GPUs and their driver. */
#include "checks.h"
#include "dlenv/target/compat.h"

#define PROBE_TIMEOUT_MS 60000

enum { CUDA_STUB = 34, CUDA_NO_DEVICE = 100, CUDA_BAD_DEVICE = 101 };
enum { CUDA_NOT_READY = 802, CUDA_MISMATCH = 803, CUDA_COMPAT_UNSUPPORTED = 804 };
enum { NVML_NOT_LOADED = 9, NVML_MISMATCH = 18 };

/* The results from `dlenv-selftest probe` and from the kernel. */
typedef struct {
    const char *library, *error, *nvml_error;
    const char *module; /* the kernel module's version */
    uint64_t code, nvml_code, visible;
    uint64_t mig; /* how many GPUs are split into MIG instances */
} answer;

static const char *read_system_file(const dl_doctor *doctor, const char *path)
{
    size_t size = 0;
    return dl_probe_read(doctor->arena, dl_system_path(doctor->arena, path), 4 * DL_KIB, &size);
}

static bool has_card(const dl_doctor *doctor)
{
    static const char bus[] = "/sys/bus/pci/devices";
    dl_strs devices = dl_names_in(doctor, dl_system_path(doctor->arena, bus));
    DL_EACH (device, &devices) {
        const char *vendor = dl_format(doctor->arena, "%s/%s/vendor", bus, *device);
        if (dl_starts(read_system_file(doctor, vendor), "0x10de")) {
            return true;
        }
    }
    return false;
}

static void take_answer(dl_doctor *doctor, const cJSON *json, answer *said)
{
    said->library = dl_json_str(json, "library");
    said->error = dl_json_str(json, "error");
    said->nvml_error = dl_json_str(json, "nvml_error");
    dl_json_u64(json, "error_code", &said->code);
    dl_json_u64(json, "nvml_error_code", &said->nvml_code);
    dl_json_u64(json, "visible", &said->visible);
    dl_json_u64(json, "mig", &said->mig);
    doctor->machine.driver = dl_json_str(json, "driver");
    doctor->driver_cuda = said->code == CUDA_STUB ? NULL : dl_json_str(json, "cuda");
    const cJSON *gpus = dl_json_get(json, "gpus"), *gpu = NULL;
    cJSON_ArrayForEach (gpu, gpus) {
        DL_PUSH(doctor->arena, &doctor->machine.gpus,
                (dl_gpu){.name = dl_json_str(gpu, "name"),
                         .capability = dl_json_str(gpu, "capability")});
    }
}

static dl_status ask(dl_doctor *doctor, answer *said, dl_error *err)
{
    uint32_t timeout_s = doctor->subject.timeout_s;
    dl_command command = {.argv = DL_WITH(doctor->subject.program, "probe"),
                          .env = doctor->subject.env,
                          .timeout_ms = timeout_s ? timeout_s * 1000 : PROBE_TIMEOUT_MS};
    dl_outcome outcome;
    cJSON *json = NULL;
    *said = (answer){.module = doctor->windows ? NULL : dl_probe_module_version(doctor->arena)};
    dl_status status = dl_run(doctor->arena, &command, &outcome, err);
    if (status != DL_OK) {
        said->error = dl_check_obstacle();
        return said->error ? DL_OK : status;
    }
    if (dl_json_parse(doctor->arena, outcome.out, "the probe", &json, err) == DL_OK) {
        take_answer(doctor, json, said);
    } else {
        said->library = "the driver";
        if (outcome.timed_out) {
            said->error = "it hung when asked for its GPUs";
        } else {
            said->error = "it crashed when asked for its GPUs";
        }
    }
    return DL_OK;
}

/* Looks for a stub driver library. It checks libcuda.so too, the stub's own name, which cuDNN and
 * Triton also load. */
static bool find_stub(dl_doctor *doctor, const answer *said)
{
    dl_strs names = doctor->windows ? DL_PLAIN : DL_WITH("libcuda.so.1", "libcuda.so");
    DL_EACH (name, &names) {
        dl_copies copies = dl_loader_find(doctor, *name, NULL, NULL);
        const dl_copy *taken = copies.len ? &copies.items[0] : NULL;
        if (taken && (said->code == CUDA_STUB || dl_eq(dl_path_name(taken->dir), "stubs"))) {
            const char *rest = dl_folders_without(doctor, "LD_LIBRARY_PATH", taken->dir);
            dl_diagnosed(doctor, "stub-driver",
                         DL_WITH("case", taken->by_variable ? "variable" : "", "value", rest,
                                 "file", taken->path),
                         "for %s the loader takes %s (%s)", *name, taken->path, taken->why);
            return true;
        }
    }
    if (said->code == CUDA_STUB) {
        dl_diagnosed(doctor, "stub-driver", DL_WITH("file", said->library), "%s: %s", said->library,
                     said->error);
    }
    return said->code == CUDA_STUB;
}

/* Looks for a Linux driver in WSL, by the version in its name. Windows' own library has none,
 * wherever a container mounts it. */
static bool find_linux_driver_in_wsl(dl_doctor *doctor)
{
    dl_copies copies = dl_loader_find(doctor, "libcuda.so.1", NULL, NULL);
    DL_EACH (copy, &copies) {
        const char *version = NULL;
        if (doctor->machine.wsl) {
            version = dl_version_in_name(doctor, copy->path);
        }
        if (version && dl_compare_dotted(version, "100") > 0) {
            dl_diagnosed(doctor, "wsl-linux-driver", DL_PLAIN, "%s is the Linux driver %s, %s",
                         copy->path, version,
                         copy == copies.items ? "and the loader takes it"
                                              : "behind Windows' library for now");
            return true;
        }
    }
    return false;
}

static bool find_mismatch(dl_doctor *doctor, const answer *said)
{
    const char *library = NULL;
    if (said->library) {
        library = dl_version_in_name(doctor, said->library);
    }
    bool differ = library && said->module && !dl_eq(library, said->module);
    /* Different versions alone are no fault: NVIDIA's forward-compatibility package works that
     * way. */
    if (said->code != CUDA_MISMATCH && said->code != CUDA_COMPAT_UNSUPPORTED &&
        said->nvml_code != NVML_MISMATCH && !(differ && said->error && said->nvml_error)) {
        return false;
    }
    const char *dir = dl_path_parent(doctor->arena, dl_or(said->library, "."));
    dl_strs values = DL_WITH("case", dl_eq(dl_path_name(dir), "compat") ? "compat" : "", "value",
                             dl_folders_without(doctor, "LD_LIBRARY_PATH", dir));
    dl_diagnosed(doctor, "driver-mismatch", values, "%s", dl_or(said->error, said->nvml_error));
    if (differ) {
        dl_diagnosed(doctor, "driver-mismatch", values, "the kernel module is %s, but %s is %s",
                     said->module, said->library, library);
    }
    return true;
}

static bool find_hidden_gpus(dl_doctor *doctor, const answer *said)
{
    const char *mask = getenv("CUDA_VISIBLE_DEVICES"); /* an empty value hides every GPU */
    size_t total = doctor->machine.gpus.len;
    bool none = said->code == CUDA_NO_DEVICE || said->code == CUDA_BAD_DEVICE;
    if (!mask ||
        !(none ? total > 0 || !doctor->machine.driver : !said->error && said->visible < total)) {
        return false;
    }
    dl_diagnosed(doctor, none ? "gpus-hidden" : "some-gpus-hidden", DL_PLAIN,
                 "with CUDA_VISIBLE_DEVICES=\"%s\", CUDA sees %" PRIu64 " of %u GPUs", mask,
                 said->visible, (unsigned)total);
    return true;
}

static void find_no_driver(dl_doctor *doctor, const answer *said)
{
    dl_strs values = DL_WITH("case", said->module ? "library" : "");
    const char *dir = NULL;
    if (doctor->machine.wsl) {
        dir = dl_dir_off_path(doctor, "libcuda.so.1");
    }
    if (dir) {
        values = DL_WITH("case", "off-path", "dir", dir);
    }
    dl_diagnosed(doctor, "no-driver", values, "%s", said->error);
    if (said->module) {
        dl_diagnosed(doctor, "no-driver", values, "the kernel module %s is loaded", said->module);
    } else if (!doctor->windows && !doctor->machine.wsl) {
        dl_diagnosed(doctor, "no-driver", values, "the PCI bus has %s NVIDIA card",
                     has_card(doctor) ? "an" : "no");
    }
}

/* The file that shows this to be a container, or NULL. */
static const char *container_mark(const dl_doctor *doctor)
{
    static const char *const marks[] = {"/.dockerenv", "/run/.containerenv", "/.singularity.d",
                                        "/var/run/secrets/kubernetes.io"};
    for (size_t i = 0; i < DL_COUNT(marks); i++) {
        if (dl_exists(dl_system_path(doctor->arena, marks[i]))) {
            return marks[i];
        }
    }
    return NULL;
}

/* Detects a container started without GPUs. It sees the host's kernel module, but gets the library
 * and the devices only on request. */
static bool find_bare_container(dl_doctor *doctor, const answer *said)
{
    const char *mark = said->error && said->module ? container_mark(doctor) : NULL;
    bool has_device = dl_exists(dl_system_path(doctor->arena, "/dev/nvidiactl"));
    if (!mark || (has_device && said->library)) {
        return false;
    }
    dl_diagnosed(doctor, "container-without-gpus", DL_PLAIN,
                 "%s exists, and the host has driver %s, but there is no %s here", mark,
                 said->module, has_device ? "libcuda.so.1" : "/dev/nvidiactl");
    return true;
}

static void find_fabric_manager(dl_doctor *doctor, const answer *said)
{
    const char *program = dl_which(doctor->arena, "nv-fabricmanager"), *version = NULL;
    const char *driver = dl_or(doctor->machine.driver, said->module);
    dl_outcome outcome;
    dl_error ignored;
    dl_command command = {.argv = DL_WITH(program, "--version"), .timeout_ms = PROBE_TIMEOUT_MS};
    if (program && dl_run(doctor->arena, &command, &outcome, &ignored) == DL_OK) {
        version = dl_number_after(doctor->arena, outcome.out, "version is :");
    }
    bool differs = version && driver && !dl_eq(version, driver);
    dl_strs values = DL_PLAIN;
    if (driver && (differs || !program)) {
        values = DL_WITH("case", "unmatched", "driver", driver);
    }
    dl_diagnosed(doctor, "fabric-manager", values, "%s: %s", dl_shown(doctor, said->library),
                 said->error);
    if (differs) {
        dl_diagnosed(doctor, "fabric-manager", values, "%s is %s, but the driver is %s", program,
                     version, driver);
    } else if (!program) {
        dl_diagnosed(doctor, "fabric-manager", values, "nv-fabricmanager is not on PATH");
    }
}

/* Reports MIG, unless CUDA failed and CUDA_VISIBLE_DEVICES could equally be the cause. */
static bool find_mig(dl_doctor *doctor, const answer *said)
{
    bool sees_none = said->code == CUDA_NO_DEVICE;
    if (said->mig == 0 || (said->error && (!sees_none || getenv("CUDA_VISIBLE_DEVICES")))) {
        return false;
    }
    dl_diagnosed(doctor, sees_none ? "mig-without-instances" : "mig", DL_PLAIN,
                 "MIG is on for %" PRIu64 " of %u GPUs, and CUDA sees %" PRIu64, said->mig,
                 (unsigned)doctor->machine.gpus.len, said->visible);
    return true;
}

/* Notes whether forward compatibility is on. A later step checks if the stack needs a newer
 * driver. */
static void describe_compat(dl_doctor *doctor, const answer *said)
{
    const dl_artifact *compat = NULL;
    if (doctor->prefix) {
        compat = dl_lock_compat(&doctor->prefix->lock);
    }
    if (!compat || !said->module) {
        return;
    }
    if (dl_compat_serves(compat->version, &compat->accepts, said->module)) {
        dl_link_has(doctor, DL_LINK_DRIVER, "under forward compatibility %s", compat->version);
    } else {
        dl_link_has(doctor, DL_LINK_DRIVER,
                    "forward compatibility %s is off; it is for older drivers of the branches %s",
                    compat->version, dl_join(doctor->arena, &compat->accepts, ", "));
    }
}

static void judge(dl_doctor *doctor, const answer *said)
{
    if (find_bare_container(doctor, said)) {
        return;
    }
    bool explained = find_stub(doctor, said);
    explained |= find_linux_driver_in_wsl(doctor);
    if (!said->library && said->error) {
        find_no_driver(doctor, said);
    } else if (explained || find_mismatch(doctor, said)) {
        return;
    } else if (said->code == CUDA_NOT_READY) {
        find_fabric_manager(doctor, said);
    } else if (said->error && said->nvml_code == NVML_NOT_LOADED) {
        dl_diagnosed(doctor, "driver-not-loaded", DL_PLAIN, "%s is installed, but: %s",
                     dl_shown(doctor, said->library), said->nvml_error);
    } else if (!find_mig(doctor, said) && !find_hidden_gpus(doctor, said) && said->error) {
        dl_diagnosed(doctor, said->code == CUDA_NO_DEVICE ? "no-gpu" : "driver-error", DL_PLAIN,
                     "%s: %s", dl_shown(doctor, said->library), said->error);
    }
}

dl_status dl_examine_driver(dl_doctor *doctor, dl_error *err)
{
    answer said;
    DL_TRY(ask(doctor, &said, err));
    DL_EACH (gpu, &doctor->machine.gpus) {
        dl_link_has(doctor, DL_LINK_GPU, "%s, capability %s", gpu->name,
                    dl_or(gpu->capability, "unknown"));
    }
    const char *version = dl_or(doctor->machine.driver, said.module);
    if (version || doctor->driver_cuda) {
        dl_link_has(doctor, DL_LINK_DRIVER, "%s%s%s", dl_or(version, "of unknown version"),
                    doctor->driver_cuda ? ", which runs CUDA up to " : "",
                    dl_or(doctor->driver_cuda, ""));
    }
    describe_compat(doctor, &said);
    judge(doctor, &said);
    return DL_OK;
}

static bool compat_would_do(const dl_doctor *doctor, const char *cuda)
{
    dl_compats releases;
    dl_error unknown;
    if (doctor->machine.gpus.len == 0 ||
        dl_compat_obstacle(doctor->arena, doctor->catalog, &doctor->machine) ||
        dl_compat_releases(doctor->arena, doctor->catalog, &doctor->machine, &releases, &unknown) !=
            DL_OK) {
        return false;
    }
    const dl_compat *newest = dl_compat_newest(&releases, doctor->machine.driver);
    return newest && dl_major(newest->file->with) >= dl_major(cuda);
}

void dl_require_driver(dl_doctor *doctor, const char *cuda, const char *what)
{
    if (!doctor->driver_cuda || dl_compare_dotted(doctor->driver_cuda, cuda) >= 0) {
        return;
    }
    /* Within one major CUDA version, an older driver works down to a minimum version. */
    const dl_release *release = dl_catalog_release(doctor->catalog, cuda);
    const char *floor = NULL;
    if (release) {
        floor = release->floor[dl_target_driver_os(&doctor->machine)];
    }
    const char *driver = doctor->machine.driver;
    if (strtol(doctor->driver_cuda, NULL, 10) < strtol(cuda, NULL, 10) ||
        (floor && driver && dl_compare_dotted(driver, floor) < 0)) {
        const char *wanted = floor ? floor : dl_format(doctor->arena, "for CUDA %s", cuda);
        const char *which = compat_would_do(doctor, cuda) ? "compat" : "";
        dl_diagnosed(doctor, "driver-too-old", DL_WITH("case", which, "driver", wanted),
                     "%s needs driver %s or newer, but %s runs CUDA up to %s", what, wanted,
                     dl_or(driver, "this one"), doctor->driver_cuda);
    }
}

const dl_gpu *dl_gpu_below(const dl_doctor *doctor, const char *capability)
{
    DL_EACH (gpu, &doctor->machine.gpus) {
        if (capability && gpu->capability && dl_compare_dotted(gpu->capability, capability) < 0) {
            return gpu;
        }
    }
    return NULL;
}
