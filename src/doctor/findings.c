/* Findings, in the words of catalog/doctor/faults.json. */
#include "checks.h"

static const char *value_of(const dl_strs *values, const char *name)
{
    for (size_t i = 0; i + 1 < values->len; i += 2) {
        if (dl_eq(values->items[i], name)) {
            return values->items[i + 1];
        }
    }
    return NULL;
}

/* Expands the {names} in `template`, but not inside the values. Values are shell-quoted if `quote`
 * is set, except on Windows, whose templates have their own quotes. */
static const char *fill(const dl_doctor *doctor, const char *template, const dl_strs *values,
                        bool quote)
{
    dl_buf text = {.arena = doctor->arena};
    for (const char *at = template; *at; at++) {
        size_t length = *at == '{' ? strcspn(at + 1, "}") : 0;
        const char *value = NULL;
        if (length) {
            value = value_of(values, dl_strndup(doctor->arena, at + 1, length));
        }
        if (value) {
            dl_buf_puts(&text,
                        quote && !doctor->windows ? dl_quote_sh(doctor->arena, value) : value);
            at += length + 1;
        } else {
            dl_buf_putc(&text, *at);
        }
    }
    return dl_buf_str(&text);
}

/* Returns the most specific remedy: for this case and system, the case, the system, or "any". */
static const cJSON *choose_remedy(const dl_doctor *doctor, const cJSON *fault, const char *which)
{
    const char *system = "linux";
    if (doctor->windows) {
        system = "windows";
    } else if (doctor->machine.wsl) {
        system = "wsl";
    }
    dl_strs keys = DL_STRS(doctor->arena, dl_format(doctor->arena, "%s %s", which, system), which,
                           system, "any");
    DL_EACH (key, &keys) {
        const cJSON *remedy = dl_json_get(dl_json_get(fault, "remedies"), *key);
        if (remedy) {
            return remedy;
        }
    }
    return NULL;
}

static dl_finding describe(const dl_doctor *doctor, const char *id, const dl_strs *given)
{
    const cJSON *fault = dl_json_get(doctor->faults, id);
    const char *which = value_of(given, "case"), *link = value_of(given, "link");
    if (!fault) {
        abort(); /* the tests check that every id in the code is in the catalog */
    }
    dl_strs values =
        DL_WITH("python", dl_shown(doctor, dl_or(doctor->site.python, "python")), "prefix",
                doctor->prefix ? dl_shown(doctor, doctor->prefix->dir) : NULL);
    DL_EACH (word, given) {
        DL_PUSH(doctor->arena, &values, *word);
    }
    /* A remedy is a list: the advice first, then the commands. */
    dl_finding finding = {.id = id,
                          .is_fault = !dl_json_bool(fault, "note"),
                          .title = fill(doctor, dl_json_str(fault, "title"), &values, false)};
    const cJSON *remedy = choose_remedy(doctor, fault, dl_or(which, "")), *line = NULL;
    cJSON_ArrayForEach (line, remedy) {
        const char *text = fill(doctor, line->valuestring, &values, finding.advice != NULL);
        if (finding.advice) {
            DL_PUSH(doctor->arena, &finding.commands, text);
        } else {
            finding.advice = text;
        }
    }
    for (dl_link_id i = 0; i < DL_LINKS; i++) {
        finding.link =
            dl_eq(dl_link_name(i), link ? link : dl_json_str(fault, "link")) ? i : finding.link;
    }
    return finding;
}

dl_finding *dl_diagnosed(dl_doctor *doctor, const char *id, dl_strs values, const char *evidence,
                         ...)
{
    va_list args;
    va_start(args, evidence);
    const char *text = dl_vformat(doctor->arena, evidence, args);
    va_end(args);
    dl_finding fresh = describe(doctor, id, &values);
    dl_finding *finding = NULL;
    DL_EACH (known, &doctor->diagnosis->findings) {
        if (dl_eq(known->id, id) && dl_eq(known->title, fresh.title)) {
            finding = known;
        }
    }
    if (!finding) {
        DL_PUSH(doctor->arena, &doctor->diagnosis->findings, fresh);
        finding = &doctor->diagnosis->findings.items[doctor->diagnosis->findings.len - 1];
    }
    dl_strs_add(doctor->arena, &finding->evidence, text);
    return finding;
}

void dl_link_has(dl_doctor *doctor, dl_link_id link, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const char *text = dl_vformat(doctor->arena, format, args);
    va_end(args);
    doctor->diagnosis->links[link].state = DL_LINK_OK;
    DL_PUSH(doctor->arena, &doctor->diagnosis->links[link].found, text);
}

size_t dl_fault_count(const dl_doctor *doctor)
{
    size_t count = 0;
    DL_EACH (finding, &doctor->diagnosis->findings) {
        count += finding->is_fault ? finding->evidence.len : 0;
    }
    return count;
}

const char *dl_shown(const dl_doctor *doctor, const char *path)
{
    return dl_path_native(doctor->arena, path);
}
