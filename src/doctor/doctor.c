/* Running the steps of an examination in order. */
#include "checks.h"

#define MOST_FILES_NAMED 5

static const char *const reported_variables[] = {
    "PATH",       "LD_LIBRARY_PATH", "LD_PRELOAD",   "CUDA_HOME",           "CUDA_PATH",
    "NVCC_CCBIN", "VIRTUAL_ENV",     "CONDA_PREFIX", "CUDA_VISIBLE_DEVICES"};

static dl_status read_data(dl_arena *arena, const char *name, const char *key, cJSON **json,
                           dl_error *err)
{
    const char *path = dl_format(arena, "catalog/doctor/%s.json", name);
    DL_TRY(dl_json_parse(arena, dl_embedded_text(path), path, json, err));
    if (key) {
        *json = dl_json_get(*json, key);
    }
    return DL_OK;
}

static void describe_surroundings(dl_doctor *doctor)
{
    dl_diagnosis *diagnosis = doctor->diagnosis;
    diagnosis->system = dl_target_describe(doctor->arena, &doctor->machine);
    for (size_t i = 0; i < DL_COUNT(reported_variables); i++) {
        const char *value = dl_doctor_variable(doctor, reported_variables[i]);
        if (value) {
            DL_PUSH(doctor->arena, &diagnosis->variables,
                    (dl_variable){reported_variables[i], value});
        }
    }
    const cJSON *libraries = dl_json_get(doctor->libraries, "libraries"), *library = NULL;
    cJSON_ArrayForEach (library, libraries) {
        dl_strs names = dl_loader_names(doctor, dl_library_patterns(doctor, library));
        DL_EACH (name, &names) {
            dl_copies copies = dl_loader_find(doctor, *name, NULL, NULL);
            dl_note_loaded(doctor, "programs", *name, &copies);
        }
    }
}

static void name_damage(dl_doctor *doctor, const dl_strs *paths, const char *state)
{
    for (size_t i = 0; i < DL_MIN(paths->len, MOST_FILES_NAMED); i++) {
        const char *link = "framework";
        if (strstr(paths->items[i], "cudnn")) {
            link = "cudnn";
        } else if (dl_starts(paths->items[i], "cuda/")) {
            link = "toolkit";
        }
        dl_diagnosed(doctor, "prefix-damaged", DL_WITH("link", link), "%s is %s", paths->items[i],
                     state);
    }
    if (paths->len > MOST_FILES_NAMED) {
        dl_diagnosed(doctor, "prefix-damaged", DL_PLAIN, "%u more files are %s",
                     (unsigned)(paths->len - MOST_FILES_NAMED), state);
    }
}

/* Drops empty entries and missing folders, such as a venv/ not yet made, from a search path. */
static const char *existing_folders(const dl_doctor *doctor, const char *list)
{
    const char separator[] = {dl_path_list_separator(), '\0'};
    dl_strs all = dl_fields(doctor->arena, dl_or(list, ""), separator), existing = {0};
    DL_EACH (folder, &all) {
        if (dl_is_dir(*folder)) {
            DL_PUSH(doctor->arena, &existing, *folder);
        }
    }
    return dl_join(doctor->arena, &existing, separator);
}

/* Whether the variable matches the prefix's activation. Except in PATH, extra folders may come
 * first, since `env --library-path` adds some. */
static bool is_active_in(const dl_doctor *doctor, const char *variable)
{
    const char *actual = existing_folders(doctor, dl_getenv(doctor->arena, variable));
    const char *wanted = existing_folders(doctor, dl_doctor_variable(doctor, variable));
    if (dl_eq(variable, "PATH")) {
        return dl_eq(actual, wanted);
    }
    return dl_ends(actual, wanted);
}

static dl_status examine_prefix(dl_doctor *doctor, dl_error *err)
{
    dl_damage damage;
    DL_TRY(dl_prefix_scan(doctor->arena, doctor->context, doctor->prefix, DL_SCAN_QUICK, &damage,
                          err));
    name_damage(doctor, &damage.missing, "missing");
    name_damage(doctor, &damage.changed, "changed");
    if (!is_active_in(doctor, "PATH") || !is_active_in(doctor, "LD_LIBRARY_PATH")) {
        dl_diagnosed(doctor, "prefix-not-active", DL_PLAIN,
                     "the search paths do not begin with its folders; this report is for a shell "
                     "where they do");
    }
    return DL_OK;
}

static dl_status read_python(dl_doctor *doctor, dl_error *err)
{
    const char *python = doctor->subject.python;
    if (python &&
        dl_site_read(doctor->arena, python, &doctor->subject.env, &doctor->site, err) != DL_OK) {
        DL_TRY(dl_check_interrupt(err));
        dl_diagnosed(doctor, "python-broken", DL_PLAIN, "%s", err->message);
    }
    return DL_OK;
}

/* Sorts the findings by link, since a fault early in the chain explains the later ones. */
static void conclude(dl_doctor *doctor)
{
    dl_diagnosis *diagnosis = doctor->diagnosis, found = *diagnosis;
    memset(&diagnosis->findings, 0, sizeof diagnosis->findings);
    for (dl_link_id link = 0; link < DL_LINKS; link++) {
        DL_EACH (finding, &found.findings) {
            if (finding->link == link) {
                DL_PUSH(doctor->arena, &diagnosis->findings, *finding);
                if (finding->is_fault) {
                    diagnosis->links[link].state = DL_LINK_BROKEN;
                }
            }
        }
    }
    dl_scrub(doctor->arena, diagnosis);
}

dl_status dl_diagnose(dl_arena *arena, const dl_context *context, const dl_catalog *catalog,
                      const dl_doctor_request *request, dl_diagnosis *diagnosis, dl_error *err)
{
    dl_doctor doctor = {.arena = arena,
                        .context = context,
                        .catalog = catalog,
                        .prefix = request->prefix,
                        .subject = request->subject,
                        .diagnosis = diagnosis,
                        .windows = dl_host_os() == DL_WINDOWS};
    *diagnosis = (dl_diagnosis){0};
    DL_TRY(dl_check_program(arena, &request->subject, &doctor.subject.program, err));
    DL_TRY(read_data(arena, "faults", "faults", &doctor.faults, err));
    DL_TRY(read_data(arena, "errors", "errors", &doctor.errors, err));
    DL_TRY(read_data(arena, "libraries", NULL, &doctor.libraries, err));
    dl_probe_system(arena, &doctor.machine);
    dl_loader_start(&doctor);
    describe_surroundings(&doctor);
    DL_TRY(read_python(&doctor, err));
    DL_TRY(dl_examine_driver(&doctor, err));
    dl_examine_toolkit(&doctor);
    DL_TRY(dl_examine_cudnn(&doctor, err));
    if (doctor.prefix) {
        DL_TRY(examine_prefix(&doctor, err));
    }
    DL_TRY(dl_examine_frameworks(&doctor, err));
    if (request->explain) {
        dl_explain(&doctor, request->explain);
    }
    conclude(&doctor);
    return DL_OK;
}
