/* nvidia-smi's output in its three forms: the table, the report of -q, and CSV. */
#include "dlenv/target/probe.h"

#define NUMBERS "0123456789."

/* Returns the version that `text` starts with, after any blanks and a colon; or NULL. */
static const char *version_at(dl_arena *arena, const char *text)
{
    text += strspn(text, " \t:");
    size_t length = strspn(text, NUMBERS);
    const char *dot = memchr(text, '.', length);
    if (dot && dot != text && text[length - 1] != '.') {
        return dl_strndup(arena, text, length);
    }
    return NULL;
}

/* Returns the first version that follows `label`, or NULL. It tries every occurrence, since newer
 * drivers print the old labels with a sentence in place of the number. */
static const char *labelled_version(dl_arena *arena, const char *lower, const char *label)
{
    for (const char *at = strstr(lower, label); at; at = strstr(at + 1, label)) {
        const char *version = version_at(arena, at + strlen(label));
        if (version) {
            return version;
        }
    }
    return NULL;
}

static void add_gpu(dl_arena *arena, dl_driver *driver, const char *name, const char *capability)
{
    if ((name || capability) && driver->gpus.len < DL_MAX_GPUS) {
        DL_PUSH(arena, &driver->gpus, {.name = dl_gpu_name(arena, name), .capability = capability});
    }
}

/* Sets the last GPU's memory from text such as "81559 MiB", unless it is already set. */
static void read_memory(const char *text, dl_driver *driver)
{
    char *unit = NULL;
    uint64_t mebibytes = strtoull(text, &unit, 10);
    bool is_size = dl_starts(unit + strspn(unit, " "), "MiB") && mebibytes < UINT32_MAX;
    if (is_size && driver->gpus.len > 0 && driver->gpus.items[driver->gpus.len - 1].memory == 0) {
        driver->gpus.items[driver->gpus.len - 1].memory = mebibytes * DL_MIB;
    }
}

/* Drops the last, partial word of a name that was cut after `length` bytes, since it could match
 * another card. */
static const char *whole_words(dl_arena *arena, const char *name, size_t length)
{
    while (length > 0 && !strchr(" -", name[length - 1])) {
        length--;
    }
    const char *left = dl_strndup(arena, name, length);
    if (strpbrk(left, "0123456789")) {
        return dl_format(arena, "%s...", left);
    }
    return DL_UNNAMED_GPU;
}

/* Parses a row such as "|   0  NVIDIA H100 80GB HBM3   On  | 00000000:00:06.0 Off | ...". */
static void read_table_row(dl_arena *arena, const char *line, dl_driver *driver)
{
    dl_strs cells = dl_fields(arena, line, "|");
    if (cells.len < 3) {
        return;
    }
    const char *used = strstr(cells.items[1], "MiB /");
    if (used) {
        read_memory(used + strlen("MiB /"), driver);
        return;
    }
    /* Accept "N/A" as the bus: a Jetson's GPU is on none. */
    const char *bus = dl_trim(arena, cells.items[1]);
    if (!dl_glob("*:??:??.?*", bus) && !dl_starts(bus, "N/A")) {
        return;
    }
    dl_strs words = dl_fields(arena, cells.items[0], " \t");
    uint64_t number = 0;
    if (words.len < 3 || !dl_parse_u64(words.items[0], &number)) {
        return;
    }
    dl_strs between = {.items = words.items + 1, .len = words.len - 2};
    const char *name = dl_join(arena, &between, " ");
    const char *dots = strstr(name, "...");
    add_gpu(arena, driver, dots ? whole_words(arena, name, (size_t)(dots - name)) : name, NULL);
}

/* Clues to the operating system. WSL2 shows both Windows' driver and Linux's tool. */
typedef struct {
    bool linux_tool;
    bool windows_driver;
    bool is_report; /* the output of -q */
} system_signs;

static void read_table_heading(const char *lower, system_signs *signs)
{
    if (strstr(lower, "persistence-m")) {
        signs->linux_tool = true;
    } else if (strstr(lower, "tcc/wddm") || strstr(lower, "driver-model")) {
        signs->windows_driver = true;
    }
}

/* Parses a line such as "Product Name : Tesla T4". `section` is the line before, in lower case. */
static void read_report_line(dl_arena *arena, const char *line, const char *section,
                             dl_driver *driver, system_signs *signs)
{
    const char *colon = strchr(line, ':');
    if (!colon) {
        return;
    }
    dl_strs words = dl_fields(arena, dl_strndup(arena, line, (size_t)(colon - line)), " \t");
    const char *key = dl_lower(arena, dl_join(arena, &words, " "));
    const char *value = dl_trim(arena, colon + 1);
    const char *lower = dl_lower(arena, value);
    if (!*value || dl_eq(lower, "n/a")) {
        return;
    }
    /* A virtual GPU's licence has a "Product Name" too. */
    if (dl_eq(key, "product name") && !dl_ends(section, "licensed product")) {
        signs->is_report = true;
        add_gpu(arena, driver, value, NULL);
    } else if (dl_eq(key, "product architecture") && driver->gpus.len) {
        if (dl_is_architecture_name(value) && !dl_starts(lower, "unknown")) {
            driver->gpus.items[driver->gpus.len - 1].architecture = value;
        }
    } else if (dl_eq(key, "total") && dl_eq(section, "fb memory usage")) {
        read_memory(value, driver);
    } else if (dl_eq(key, "persistence mode")) {
        signs->linux_tool = true;
    } else if (dl_eq(lower, "wddm") || dl_eq(lower, "tcc") || dl_eq(lower, "mcdm")) {
        signs->windows_driver = true;
    }
}

static const char *system_shown(const system_signs *signs, const char *tool, const char *driver)
{
    if (signs->windows_driver) {
        return signs->linux_tool ? "wsl2" : "windows";
    }
    if (dl_is_linux_driver(driver)) {
        return "linux";
    }
    /* Under WSL2 the table's banner has the Linux tool's number, and the Windows driver's. */
    if (tool && driver && !dl_eq(tool, driver)) {
        return "wsl2";
    }
    if (signs->linux_tool || signs->is_report) {
        return "linux";
    }
    return NULL;
}

static void read_table_or_report(dl_arena *arena, const char *text, dl_driver *driver)
{
    const char *lower = dl_lower(arena, text);
    driver->version = labelled_version(arena, lower, "kmd version");
    if (!driver->version) {
        driver->version = labelled_version(arena, lower, "driver version");
    }
    driver->cuda = labelled_version(arena, lower, "cuda umd version");
    if (!driver->cuda) {
        driver->cuda = labelled_version(arena, lower, "cuda version");
    }
    system_signs signs = {0};
    const char *previous = "";
    dl_strs lines = dl_fields(arena, text, "\r\n");
    DL_EACH (raw, &lines) {
        const char *line = dl_trim(arena, *raw);
        if (line[0] == '|') {
            read_table_heading(dl_lower(arena, line), &signs);
            read_table_row(arena, line, driver);
        } else {
            read_report_line(arena, line, previous, driver, &signs);
        }
        if (line[0]) {
            previous = dl_lower(arena, line);
        }
    }
    driver->os =
        system_shown(&signs, labelled_version(arena, lower, "nvidia-smi"), driver->version);
}

/* Guesses a CSV field from its value, for output with no heading. */
static const char *guess_field(dl_arena *arena, const char *value, size_t place)
{
    const char *version = version_at(arena, value);
    if (dl_is_capability(value)) {
        return "compute_cap";
    }
    if (dl_eq(version, value) && strcspn(value, ".") == 3) {
        return "driver_version";
    }
    bool is_name = place <= 1 && !strchr(NUMBERS, value[0]) && !dl_starts(value, "GPU-");
    return is_name ? "name" : "";
}

static void read_csv_row(dl_arena *arena, const dl_strs *values, const dl_strs *heading,
                         dl_driver *driver)
{
    const char *name = NULL, *capability = NULL, *version = NULL, *memory = "";
    for (size_t i = 0; i < values->len; i++) {
        const char *value = dl_trim(arena, values->items[i]);
        if (value[0] == '[' || value[0] == '\0') {
            continue;
        }
        const char *field =
            i < heading->len ? dl_trim(arena, heading->items[i]) : guess_field(arena, value, i);
        if (!name && (dl_eq(field, "name") || dl_eq(field, "gpu_name"))) {
            name = value;
        } else if (dl_eq(field, "compute_cap") && dl_is_capability(value)) {
            capability = value;
        } else if (dl_starts(field, "memory.total")) {
            memory = value;
        } else if (!version && (dl_eq(field, "driver_version") || dl_eq(field, "kmd_version"))) {
            version = version_at(arena, value);
        }
    }
    /* Require more than a name: any sentence with a comma would pass for one. */
    if (heading->len || version || capability) {
        add_gpu(arena, driver, name, capability);
        read_memory(memory, driver);
    }
    if (!driver->version) {
        driver->version = version;
    }
}

static bool is_heading(dl_arena *arena, const dl_strs *values)
{
    DL_EACH (value, values) {
        const char *label = dl_trim(arena, *value);
        if (dl_eq(label, "name") || dl_eq(label, "gpu_name") || dl_eq(label, "compute_cap") ||
            dl_eq(label, "driver_version") || dl_eq(label, "kmd_version")) {
            return true;
        }
    }
    return false;
}

static void read_csv(dl_arena *arena, const char *text, dl_driver *driver)
{
    dl_strs lines = dl_fields(arena, text, "\r\n"), heading = {0};
    DL_EACH (line, &lines) {
        if (strstr(*line, "--query-gpu")) {
            continue; /* the command, pasted with its output */
        }
        dl_strs labels = dl_split(arena, dl_lower(arena, *line), ',');
        dl_strs values = dl_split(arena, *line, ',');
        if (is_heading(arena, &labels)) {
            heading = labels;
        } else if (heading.len && values.len != heading.len) {
            heading.len = 0; /* another command's output follows */
        } else if (heading.len || values.len > 1) {
            read_csv_row(arena, &values, &heading, driver);
        }
    }
}

/* Merges CSV into what the table or report gave, which lists the GPUs in the same order. CSV has
 * each one's full name and its capability. */
static void merge_csv(const dl_driver *csv, dl_driver *driver)
{
    if (!driver->version) {
        driver->version = csv->version;
    }
    if (!driver->gpus.len) {
        driver->gpus = csv->gpus;
    }
    for (size_t i = 0; driver->gpus.len == csv->gpus.len && i < csv->gpus.len; i++) {
        const dl_gpu *row = &csv->gpus.items[i];
        if (row->name) {
            driver->gpus.items[i].name = row->name;
        }
        driver->gpus.items[i].capability = row->capability;
        if (row->memory > 0) {
            driver->gpus.items[i].memory = row->memory;
        }
    }
}

bool dl_parse_smi(dl_arena *arena, const char *text, dl_driver *driver)
{
    dl_driver csv = {0};
    *driver = (dl_driver){0};
    read_table_or_report(arena, text, driver);
    read_csv(arena, text, &csv);
    merge_csv(&csv, driver);
    if (!driver->os && dl_is_linux_driver(driver->version)) {
        driver->os = "linux";
    }
    return driver->version || driver->gpus.len;
}
