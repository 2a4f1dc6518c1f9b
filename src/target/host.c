/* The files that --host takes: a target file, a lock, or what some commands printed on the target.
 */
#include "dlenv/target/probe.h"

#define MAX_HOST_FILE (4 * DL_MIB)

/* What the commands other than nvidia-smi printed, as values for dl_target_set. */
typedef struct {
    const char *os, *arch, *glibc, *python;
} system_facts;

static bool starts_with_digit(const char *text)
{
    return text[0] >= '0' && text[0] <= '9';
}

/* Parses a line such as "linux 5.15.0-microsoft-standard-wsl2 x86_64", from `uname -srm`. With -a
 * the host's name comes second, and "gnu/linux" last. */
static void read_uname(const dl_strs *words, system_facts *facts)
{
    size_t release = 1;
    size_t machine = words->len - 1;
    if (dl_eq(words->items[machine], "gnu/linux")) {
        release++;
        machine--;
    } else if (words->len != 3) {
        return;
    }
    while (dl_eq(words->items[machine], "unknown")) {
        machine--;
    }
    if (release >= machine || !starts_with_digit(words->items[release])) {
        return;
    }
    facts->os = strstr(words->items[release], "microsoft") ? "wsl2" : "linux";
    facts->arch = words->items[machine];
}

static void read_system_line(dl_arena *arena, const char *line, system_facts *facts)
{
    dl_strs words = dl_fields(arena, line, " \t");
    if (words.len < 2) {
        return;
    }
    const char *first = words.items[0];
    const char *second = words.items[1];
    if (dl_eq(first, "linux")) {
        read_uname(&words, facts);
    } else if (dl_eq(first, "windows_nt")) {
        facts->os = "windows";
        /* A 32-bit cmd says x86 on any processor. */
        facts->arch = dl_eq(second, "x86") ? NULL : second;
    } else if (dl_eq(first, "glibc") && starts_with_digit(second)) {
        facts->glibc = dl_number_after(arena, second, "");
    } else if (dl_eq(first, "ldd") && second[0] == '(') {
        facts->glibc = dl_number_after(arena, line, ") ");
    } else if (dl_eq(first, "python") && dl_starts(second, "3.") && !facts->python) {
        facts->python = dl_number_after(arena, second, "");
    }
}

static system_facts read_system(dl_arena *arena, const char *text)
{
    system_facts facts = {0};
    dl_strs lines = dl_fields(arena, dl_lower(arena, text), "\r\n");
    DL_EACH (line, &lines) {
        read_system_line(arena, *line, &facts);
    }
    return facts;
}

static dl_status refuse_report(const char *text, const char *path, dl_error *err)
{
    if (strstr(text, "NVIDIA-SMI has failed") || strstr(text, "No devices were found")) {
        dl_error_set(err, DL_EUSAGE, "%s shows that nvidia-smi found no driver or no GPU there",
                     path);
    } else {
        dl_error_set(err, DL_EUSAGE, "%s is neither a target file nor nvidia-smi's output", path);
    }
    return dl_hint(err, "on the target, run `dlenv probe -o FILE` or `nvidia-smi -q > FILE`; "
                        "or leave --host out, and give --os, --driver and --gpu");
}

static dl_status read_report(dl_arena *arena, const char *text, const char *path, dl_target *target,
                             dl_guessed *guessed, dl_error *err)
{
    dl_driver driver;
    bool has_smi = dl_parse_smi(arena, text, &driver);
    system_facts system = read_system(arena, text);
    if (!has_smi && !system.os) {
        return refuse_report(text, path, err);
    }
    const char *os = dl_or(system.os, driver.os);
    if (!os && system.glibc) {
        os = "linux";
    }
    *guessed = (dl_guessed){.os = !os, .arch = !system.arch, .gpus = !driver.gpus.len};
    *target = (dl_target){.os = DL_LINUX, .arch = "x86_64"};
    DL_EACH (gpu, &driver.gpus) {
        DL_PUSH(arena, &target->gpus, *gpu);
    }
    const struct {
        const char *name, *value;
    } fields[] = {{"os", os},
                  {"arch", system.arch},
                  {"glibc", system.glibc},
                  {"python", system.python},
                  {"driver", driver.version}};
    for (size_t i = 0; i < DL_COUNT(fields); i++) {
        if (fields[i].value &&
            dl_target_set(arena, target, fields[i].name, fields[i].value, err) != DL_OK) {
            return dl_wrap(err, "%s", path);
        }
    }
    return DL_OK;
}

dl_status dl_target_read(dl_arena *arena, const char *path, dl_target *target, dl_guessed *guessed,
                         dl_error *err)
{
    char *text = NULL;
    DL_TRY(dl_read_text(arena, path, MAX_HOST_FILE, &text, err));
    if (text[strspn(text, " \t\r\n")] != '{') {
        /* Text pasted from an email or a ticket may have no-break spaces. */
        text = dl_replace(arena, text, "\xC2\xA0", " ");
        return read_report(arena, text, path, target, guessed, err);
    }
    cJSON *json = NULL;
    *guessed = (dl_guessed){0};
    DL_TRY(dl_json_parse(arena, text, path, &json, err));
    const cJSON *of_lock = dl_json_get(json, "target");
    DL_TRY(dl_json_check_format(json, of_lock ? DL_LOCK_FORMAT : 1, path, err));
    return dl_target_from_json(arena, of_lock ? of_lock : json, path, target, err);
}
