#include "dlenv/check/fold.h"

#define NO_REPORT "no report"

static void add_fact(dl_arena *arena, dl_node *node, const char *key, const char *value)
{
    if (!dl_map_get(&node->facts, key)) {
        DL_PUSH(arena, &node->keys, key);
    }
    dl_map_put(arena, &node->facts, key, value);
}

static const char *text_of(const cJSON *object, const char *key)
{
    const char *text = dl_json_str(object, key);
    return dl_or(text, "");
}

/* Records a check's status, version and GPU model. Times and serial numbers are left out, since
 * they differ between identical nodes. */
static void add_check(dl_arena *arena, dl_node *node, const cJSON *check)
{
    const char *key =
        dl_trim(arena, dl_format(arena, "%s %s", text_of(check, "scope"), text_of(check, "name")));
    dl_strs words = DL_STRS(arena, text_of(check, "status"));
    if (dl_eq(text_of(check, "name"), "device")) { /* its detail starts with the GPU's model */
        const char *detail = text_of(check, "detail");
        DL_PUSH(arena, &words, dl_strndup(arena, detail, strcspn(detail, ",")));
    }
    if (dl_json_str(check, "version")) {
        DL_PUSH(arena, &words, dl_json_str(check, "version"));
    }
    add_fact(arena, node, key, dl_join(arena, &words, " "));
    if (!node->reason && dl_eq(words.items[0], "fail")) {
        node->reason = dl_format(arena, "%s: %s", key, text_of(check, "detail"));
    }
}

static void add_report(dl_arena *arena, const char *text, const char *name, dl_nodes *nodes)
{
    DL_SCRATCH(scratch);
    cJSON *report = NULL;
    dl_error other_text;
    if (dl_json_parse(scratch, text, name, &report, &other_text) != DL_OK ||
        (!dl_json_get(report, "checks") && !dl_json_get(report, "error"))) {
        return;
    }
    dl_node node = {.name = name, .result = NO_REPORT};
    if (dl_json_str(report, "node")) {
        node.name = dl_strdup(arena, dl_json_str(report, "node"));
    }
    if (dl_json_str(report, "result")) {
        node.result = dl_strdup(arena, dl_json_str(report, "result"));
    }
    const cJSON *checks = dl_json_get(report, "checks"), *check = NULL;
    cJSON_ArrayForEach (check, checks) {
        add_check(arena, &node, check);
    }
    if (!node.reason) {
        node.reason = dl_strdup(arena, dl_json_str(dl_json_get(report, "error"), "message"));
    }
    dl_strs_sort(&node.keys);
    DL_PUSH(arena, nodes, node);
}

void dl_fold_read(dl_arena *arena, const char *text, const char *name, dl_nodes *nodes)
{
    DL_SCRATCH(scratch);
    size_t before = nodes->len;
    dl_strs lines = dl_lines(scratch, text);
    dl_buf report = {.arena = scratch};
    DL_EACH (line, &lines) {
        if (**line == '{') {
            report.len = 0;
        }
        /* dlenv indents every line inside a report, so skip other lines as unrelated output. */
        if (strchr("{} \t", **line)) {
            dl_buf_printf(&report, "%s\n", *line);
        }
        if (**line == '}' || (**line == '{' && dl_ends(dl_trim(scratch, *line), "}"))) {
            add_report(arena, dl_buf_str(&report), name, nodes);
            report.len = 0;
        }
    }
    if (nodes->len == before) {
        DL_PUSH(arena, nodes, {.name = name, .result = NO_REPORT});
    }
}

static const char *signature(dl_arena *arena, const dl_node *node)
{
    dl_buf text = {.arena = arena};
    dl_buf_puts(&text, node->result);
    DL_EACH (key, &node->keys) {
        dl_buf_printf(&text, "\n%s\t%s", *key, (const char *)dl_map_get(&node->facts, *key));
    }
    if (node->keys.len == 0 && node->reason) {
        dl_buf_puts(&text, node->reason);
    }
    return text.data;
}

static dl_strs differences(dl_arena *arena, const dl_node *node, const dl_node *usual)
{
    dl_strs found = {0};
    if (node->keys.len == 0 || usual->keys.len == 0) {
        return found;
    }
    DL_EACH (key, &node->keys) {
        const char *own = dl_map_get(&node->facts, *key), *other = dl_map_get(&usual->facts, *key);
        if (!other) {
            DL_PUSH(arena, &found, dl_format(arena, "%s: %s, which the others lack", *key, own));
        } else if (!dl_eq(own, other)) {
            DL_PUSH(arena, &found, dl_format(arena, "%s: %s, not %s", *key, own, other));
        }
    }
    DL_EACH (key, &usual->keys) {
        if (!dl_map_get(&node->facts, *key)) {
            DL_PUSH(arena, &found, dl_format(arena, "%s: absent", *key));
        }
    }
    return found;
}

/* Sorts the largest group first and, among equal sizes, the one that passes. */
static int usual_first(const void *a, const void *b)
{
    const dl_node_group *first = a, *second = b;
    if (first->names.len != second->names.len) {
        return first->names.len > second->names.len ? -1 : 1;
    }
    return dl_eq(second->sample->result, "pass") - dl_eq(first->sample->result, "pass");
}

dl_node_groups dl_fold(dl_arena *arena, const dl_nodes *nodes)
{
    DL_SCRATCH(scratch);
    dl_node_groups groups = {.items = DL_ARRAY(arena, dl_node_group, nodes->len)};
    dl_map by_signature = {0};
    DL_EACH (node, nodes) {
        const char *key = signature(scratch, node);
        dl_node_group *group = dl_map_get(&by_signature, key);
        if (!group) {
            group = &groups.items[groups.len++];
            group->sample = node;
            dl_map_put(scratch, &by_signature, key, group);
        }
        DL_PUSH(arena, &group->names, node->name);
    }
    DL_SORT(&groups, usual_first);
    DL_EACH (group, &groups) {
        group->differences = differences(arena, group->sample, groups.items[0].sample);
    }
    return groups;
}
