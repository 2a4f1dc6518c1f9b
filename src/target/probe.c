/* This machine's system and driver. */
#include "programs.h"

/* A driver can take many seconds to wake its GPUs. */
#define TIMEOUT_MS 30000
#define MAX_LIBC (16 * DL_MIB)

bool dl_probe_run(dl_arena *arena, dl_strs argv, dl_output mode, const char **output)
{
    dl_command command = {
        .argv = argv, .env = DL_STRS(arena, "LC_ALL=C"), .output = mode, .timeout_ms = TIMEOUT_MS};
    dl_outcome outcome;
    dl_error ignored;
    bool ran = dl_run(arena, &command, &outcome, &ignored) == DL_OK;
    *output = ran ? outcome.out : "";
    return ran && outcome.exit_code == 0 && !outcome.timed_out;
}

const char *dl_number_after(dl_arena *arena, const char *text, const char *label)
{
    const char *at = strstr(text, label);
    if (!at) {
        return NULL;
    }
    at += strlen(label);
    at += strspn(at, " \t");
    size_t length = strspn(at, "0123456789.");
    while (length && at[length - 1] == '.') {
        length--;
    }
    if (!length) {
        return NULL;
    }
    return dl_strndup(arena, at, length);
}

/* Files under /proc give no size, so this reads without asking for one. */
const char *dl_probe_read(dl_arena *arena, const char *path, size_t most, size_t *size)
{
    DL_SCRATCH(scratch);
    dl_file *file = NULL;
    dl_error ignored;
    *size = 0;
    if (dl_file_open(scratch, path, DL_OPEN_READ, &file, &ignored) != DL_OK) {
        return "";
    }
    char *bytes = DL_ARRAY(arena, char, most + 1);
    if (dl_file_read(file, bytes, most, size, &ignored) != DL_OK) {
        return "";
    }
    return bytes;
}

const char *dl_system_path(dl_arena *arena, const char *path)
{
    const char *root = dl_getenv(arena, "DLENV_SYSROOT");
    if (root) {
        return dl_format(arena, "%s%s", root, path);
    }
    return path;
}

/* Reads glibc's version from the banner in libc.so.6, which it prints when run. */
static const char *glibc_in_file(dl_arena *arena, const char *path)
{
    DL_SCRATCH(scratch);
    size_t size = 0;
    const char *bytes =
        dl_probe_read(scratch, path, (size_t)DL_MIN(dl_stat_path(path).size, MAX_LIBC), &size);
    for (const char *text = bytes; text < bytes + size; text += strlen(text) + 1) {
        const char *banner = strstr(text, "GNU C Library");
        const char *version = NULL;
        if (banner) {
            version = dl_number_after(arena, banner, "release version");
        }
        if (version) {
            return version;
        }
    }
    return NULL;
}

/* Finds the system's glibc version. A static dlenv cannot ask its own libc for that. */
static const char *find_glibc(dl_arena *arena, const char *arch)
{
    const char *output = NULL;
    dl_probe_run(arena, DL_STRS(arena, "getconf", "GNU_LIBC_VERSION"), DL_OUTPUT_CAPTURE, &output);
    const char *version = dl_number_after(arena, output, "glibc");
    dl_strs paths = DL_STRS(arena, dl_format(arena, "/lib/%s-linux-gnu/libc.so.6", arch),
                            "/lib64/libc.so.6", "/usr/lib/libc.so.6");
    DL_EACH (path, &paths) {
        if (!version) {
            version = glibc_in_file(arena, dl_system_path(arena, *path));
        }
    }
    return version;
}

static void set_if_valid(dl_arena *arena, dl_target *target, const char *field, const char *value)
{
    dl_error ignored;
    if (value) {
        dl_target_set(arena, target, field, value, &ignored);
    }
}

void dl_probe_system(dl_arena *arena, dl_target *target)
{
    *target = (dl_target){.os = dl_host_os(), .arch = dl_host_arch()};
    if (target->os == DL_LINUX) {
        size_t size = 0;
        const char *kernel =
            dl_probe_read(arena, dl_system_path(arena, "/proc/sys/kernel/osrelease"), 256, &size);
        target->wsl = strstr(dl_lower(arena, kernel), "microsoft") != NULL;
        set_if_valid(arena, target, "glibc", find_glibc(arena, target->arch));
    }
}

const char *dl_selftest_path(dl_arena *arena)
{
    const char *program = dl_program_path(arena);
    const char *name = "dlenv-selftest";
    if (dl_host_os() == DL_WINDOWS) {
        name = "dlenv-selftest.exe";
    }
    const char *beside = NULL;
    if (program) {
        beside = dl_path_join(arena, dl_path_parent(arena, program), name);
    }
    if (beside && dl_is_file(beside)) {
        return beside;
    }
    return dl_which(arena, "dlenv-selftest");
}

static void ask_selftest(dl_arena *arena, dl_driver *driver)
{
    const char *program = dl_selftest_path(arena), *output = "";
    cJSON *json = NULL;
    dl_error ignored;
    if (program) {
        dl_probe_run(arena, DL_STRS(arena, program, "probe"), DL_OUTPUT_CAPTURE, &output);
    }
    if (dl_json_parse(arena, output, "the probe", &json, &ignored) != DL_OK) {
        driver->error = program ? "dlenv-selftest gave no answer" : "dlenv-selftest is missing";
        return;
    }
    driver->version = dl_json_str(json, "driver");
    driver->cuda = dl_json_str(json, "cuda");
    driver->error = dl_json_str(json, "error");
    const cJSON *gpus = dl_json_get(json, "gpus"), *item = NULL;
    cJSON_ArrayForEach (item, gpus) {
        const char *capability = dl_json_str(item, "capability");
        dl_gpu gpu = {.name = dl_gpu_name(arena, dl_json_str(item, "name")),
                      .capability = dl_is_capability(capability) ? capability : NULL};
        dl_json_u64(item, "memory", &gpu.memory);
        if (gpu.name || gpu.capability) {
            DL_PUSH(arena, &driver->gpus, gpu);
        }
    }
}

static bool ask_smi(dl_arena *arena, dl_driver *driver)
{
    /* Drivers before 510 reject compute_cap. */
    static const char *const queries[] = {"--query-gpu=name,driver_version,compute_cap",
                                          "--query-gpu=name,driver_version"};
    const char *in_wsl = dl_system_path(arena, "/usr/lib/wsl/lib/nvidia-smi");
    const char *program = dl_which(arena, "nvidia-smi"), *output = NULL;
    if (!program && dl_is_file(in_wsl)) {
        program = in_wsl;
    }
    for (size_t i = 0; program && i < DL_COUNT(queries); i++) {
        if (dl_probe_run(arena, DL_STRS(arena, program, queries[i], "--format=csv,noheader"),
                         DL_OUTPUT_CAPTURE, &output)) {
            return dl_parse_smi(arena, output, driver);
        }
    }
    return false;
}

void dl_probe_driver(dl_arena *arena, dl_driver *driver)
{
    *driver = (dl_driver){0};
    ask_selftest(arena, driver);
    dl_driver second;
    if ((driver->version && driver->gpus.len) || !ask_smi(arena, &second)) {
        return;
    }
    if (!driver->version) {
        driver->version = second.version;
    }
    if (!driver->gpus.len) {
        driver->gpus = second.gpus;
    }
}

static void take_driver(dl_arena *arena, dl_target *target, const dl_driver *driver)
{
    set_if_valid(arena, target, "driver", driver->version);
    DL_EACH (gpu, &driver->gpus) {
        DL_PUSH(arena, &target->gpus, *gpu);
    }
    dl_probe_kernel(arena, target);
    if (target->kernel.release && !driver->version && target->gpus.len == 0) {
        dl_probe_pci_gpus(arena, target);
    }
}

void dl_probe_target(dl_arena *arena, dl_target *target)
{
    dl_driver driver;
    dl_interpreter python;
    dl_interpreters pythons = {0};
    dl_probe_system(arena, target);
    dl_probe_driver(arena, &driver);
    take_driver(arena, target, &driver);
    if (dl_probe_default_python(arena, &python)) {
        set_if_valid(arena, target, "python", python.version);
        DL_PUSH(arena, &pythons, python);
    }
    dl_probe_libraries(arena, &pythons, target);
}

void dl_probe(dl_arena *arena, dl_machine *machine)
{
    *machine = (dl_machine){0};
    dl_probe_system(arena, &machine->target);
    dl_probe_driver(arena, &machine->driver);
    take_driver(arena, &machine->target, &machine->driver);
    machine->pythons = dl_probe_pythons(arena, NULL);
    if (machine->pythons.len) {
        set_if_valid(arena, &machine->target, "python", machine->pythons.items[0].version);
    }
    dl_probe_libraries(arena, &machine->pythons, &machine->target);
    machine->compiler = dl_probe_compiler(arena);
    machine->target.build_tools = dl_probe_build_tools(arena, &machine->pythons);
    machine->toolkits = dl_probe_toolkits(arena);
    dl_disk disk;
    dl_error ignored;
    machine->free_disk = dl_disk_of(".", &disk, &ignored) == DL_OK ? disk.free : 0;
}

void dl_machine_to_json(const dl_machine *machine, cJSON *object)
{
    dl_json_add_u64(object, "format", 1);
    dl_target_to_json(&machine->target, object);
    dl_json_add_str(object, "driver_cuda", machine->driver.cuda);
    dl_json_add_str(object, "driver_error", machine->driver.error);
    cJSON *pythons = dl_json_add_array(object, "pythons");
    DL_EACH (python, &machine->pythons) {
        cJSON *item = dl_json_add_object(pythons, NULL);
        dl_json_add_str(item, "version", python->version);
        dl_json_add_str(item, "path", python->path);
        dl_json_add_bool(item, "pip", python->has_pip);
        dl_json_add_bool(item, "venv", python->has_venv);
    }
    if (machine->compiler.name) {
        cJSON *item = dl_json_add_object(object, "compiler");
        dl_json_add_str(item, "name", machine->compiler.name);
        dl_json_add_str(item, "version", machine->compiler.version);
        dl_json_add_str(item, "path", machine->compiler.path);
    }
    dl_json_add_strs(object, "build_tools", &machine->target.build_tools);
    cJSON *toolkits = dl_json_add_array(object, "toolkits");
    DL_EACH (toolkit, &machine->toolkits) {
        cJSON *item = dl_json_add_object(toolkits, NULL);
        dl_json_add_str(item, "version", toolkit->version);
        dl_json_add_str(item, "cudnn", toolkit->cudnn);
        dl_json_add_str(item, "path", toolkit->path);
    }
    if (machine->free_disk) {
        dl_json_add_u64(object, "free_disk", machine->free_disk);
    }
    if (machine->target.libraries.len > 0) {
        dl_json_add_strs(object, "libraries", &machine->target.libraries);
    }
}
