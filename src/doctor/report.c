/* A diagnosis as a report that can be sent to someone. */
#include <ctype.h>

#include "checks.h"

#define HIDDEN "***"

const char *dl_link_name(dl_link_id link)
{
    static const char *const names[DL_LINKS] = {"gpu", "driver", "toolkit", "cudnn", "framework"};
    return names[link];
}

const dl_finding *dl_first_fault(const dl_diagnosis *diagnosis)
{
    DL_EACH (finding, &diagnosis->findings) {
        if (finding->is_fault && !finding->set_aside) {
            return finding;
        }
    }
    return NULL;
}

/* If `lower` starts with a secret's label, such as "token=", returns the label's length; else 0. */
static size_t secret_label(const char *lower)
{
    static const char *const names[] = {"token", "secret", "password", "passwd", "_key", "apikey"};
    for (size_t i = 0; i < DL_COUNT(names); i++) {
        const char *after = lower + strlen(names[i]);
        size_t gap = dl_starts(lower, names[i]) ? strspn(after, "'\"=: ") : 0;
        if (gap > 0 && strcspn(after, "=:") < gap) {
            return strlen(names[i]) + gap;
        }
    }
    if (!dl_starts(lower, "bearer ")) {
        return 0;
    }
    return strlen("bearer ");
}

/* Masks credentials in the text. A framework's error can quote anything, such as a proxy's URL. */
static const char *scrubbed(dl_arena *arena, const char *text)
{
    const char *lower = dl_lower(arena, text);
    dl_buf out = {.arena = arena};
    bool in_url = false;
    for (size_t i = 0; text[i];) {
        size_t kept = secret_label(lower + i),
               hidden = kept ? strcspn(text + i + kept, " \n'\"") : 0;
        if (dl_starts(text + i, "://")) {
            in_url = true;
            kept = strlen("://");
            hidden = strcspn(text + i + kept, "/ \n'\"");
            while (hidden > 0 && text[i + kept + hidden] != '@') {
                hidden--;
            }
        } else if (in_url && text[i] == '?') {
            kept = 1;
            hidden = strcspn(text + i + 1, " \n'\"");
        }
        in_url &= !isspace((unsigned char)text[i]);
        if (!kept) {
            kept = 1;
        }
        dl_buf_add(&out, text + i, kept);
        dl_buf_puts(&out, hidden ? HIDDEN : "");
        i += kept + hidden;
    }
    return dl_buf_str(&out);
}

void dl_scrub(dl_arena *arena, dl_diagnosis *diagnosis)
{
    DL_EACH (finding, &diagnosis->findings) {
        DL_EACH (line, &finding->evidence) {
            *line = scrubbed(arena, *line);
        }
    }
    DL_EACH (variable, &diagnosis->variables) {
        variable->value = scrubbed(arena, variable->value);
    }
}

static void add_chain(const dl_diagnosis *diagnosis, cJSON *object)
{
    static const char *const states[] = {
        [DL_LINK_ABSENT] = "absent", [DL_LINK_OK] = "ok", [DL_LINK_BROKEN] = "broken"};
    cJSON *chain = dl_json_add_array(object, "chain");
    for (dl_link_id i = 0; i < DL_LINKS; i++) {
        cJSON *item = dl_json_add_object(chain, NULL);
        dl_json_add_str(item, "link", dl_link_name(i));
        dl_json_add_str(item, "state", states[diagnosis->links[i].state]);
        dl_json_add_strs(item, "found", &diagnosis->links[i].found);
    }
}

static void add_findings(const dl_diagnosis *diagnosis, cJSON *object)
{
    cJSON *faults = dl_json_add_array(object, "faults"),
          *notes = dl_json_add_array(object, "notes");
    cJSON *unrelated = NULL;
    if (diagnosis->meanings.len) {
        unrelated = dl_json_add_array(object, "unrelated");
    }
    DL_EACH (finding, &diagnosis->findings) {
        cJSON *list = notes;
        if (finding->set_aside) {
            list = unrelated;
        } else if (finding->is_fault) {
            list = faults;
        }
        cJSON *item = dl_json_add_object(list, NULL);
        dl_json_add_str(item, "id", finding->id);
        dl_json_add_str(item, "link", dl_link_name(finding->link));
        dl_json_add_str(item, "title", finding->title);
        dl_json_add_strs(item, "evidence", &finding->evidence);
        dl_json_add_str(item, "advice", finding->advice);
        dl_json_add_strs(item, "commands", &finding->commands);
    }
}

void dl_diagnosis_to_json(const dl_diagnosis *diagnosis, cJSON *object)
{
    dl_json_add_u64(object, "format", 1);
    dl_json_add_str(object, "dlenv", DLENV_VERSION);
    dl_json_add_str(object, "system", diagnosis->system);
    add_chain(diagnosis, object);
    add_findings(diagnosis, object);
    if (diagnosis->meanings.len > 0) {
        dl_json_add_strs(object, "meanings", &diagnosis->meanings);
        dl_json_add_strs(object, "ruled_out", &diagnosis->ruled_out);
    }
    cJSON *libraries = dl_json_add_array(object, "libraries");
    DL_EACH (library, &diagnosis->libraries) {
        cJSON *item = dl_json_add_object(libraries, NULL);
        dl_json_add_str(item, "name", library->name);
        dl_json_add_str(item, "for", library->user);
        dl_json_add_str(item, "path", library->path);
        dl_json_add_str(item, "why", library->why);
        dl_json_add_strs(item, "hides", &library->hidden);
    }
    cJSON *variables = dl_json_add_object(object, "environment");
    DL_EACH (variable, &diagnosis->variables) {
        dl_json_add_str(variables, variable->name, variable->value);
    }
}
