/* A report as JSON and as JUnit XML. */
#include "dlenv/check.h"

static const char *status_name(dl_check_status status)
{
    static const char *const names[] = {
        [DL_CHECK_PASS] = "pass", [DL_CHECK_FAIL] = "fail", [DL_CHECK_SKIP] = "skip"};
    return names[status];
}

const dl_check *dl_check_find(const dl_check_report *report, const char *name,
                              dl_check_status status)
{
    DL_EACH (check, &report->checks) {
        if (check->status == status && (!name || dl_eq(check->name, name))) {
            return check;
        }
    }
    return NULL;
}

void dl_check_to_json(const dl_check_report *report, cJSON *object)
{
    static const char *const verdicts[] = {
        [DL_VERDICT_PASS] = "pass", [DL_VERDICT_FAIL] = "fail", [DL_VERDICT_NO_GPU] = "no-gpu"};
    dl_json_add_str(object, "result", verdicts[report->verdict]);
    cJSON *checks = dl_json_add_array(object, "checks");
    DL_EACH (check, &report->checks) {
        cJSON *item = dl_json_add_object(checks, NULL);
        dl_json_add_str(item, "name", check->name);
        dl_json_add_str(item, "scope", check->scope);
        dl_json_add_str(item, "status", status_name(check->status));
        dl_json_add_str(item, "detail", check->detail);
        dl_json_add_str(item, "cause", check->cause);
        dl_json_add_str(item, "version", check->version);
        dl_json_add_str(item, "path", check->path);
        dl_json_add_number(item, "seconds", check->seconds);
        if (check->facts) {
            dl_json_add_copy(item, "facts", check->facts);
        }
    }
}

/* Escapes text for XML. Control codes are replaced, since XML cannot represent most of them. */
static const char *escape(dl_arena *arena, const char *text)
{
    static const char *const entities[][2] = {
        {"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"\"", "&quot;"}, {"\n", "&#10;"}};
    text = dl_printable(arena, text);
    for (size_t i = 0; i < DL_COUNT(entities); i++) {
        text = dl_replace(arena, text, entities[i][0], entities[i][1]);
    }
    return text;
}

static void add_case(dl_buf *xml, const dl_check *check)
{
    dl_arena *arena = xml->arena;
    dl_buf_printf(xml, "    <testcase classname=\"dlenv%s%s\" name=\"%s\" time=\"%.3f\">\n",
                  check->scope[0] ? "." : "",
                  escape(arena, dl_replace(arena, check->scope, " ", ".")),
                  escape(arena, check->name), check->seconds);
    if (check->status != DL_CHECK_PASS) {
        dl_buf_printf(xml, "      <%s message=\"%s\"/>\n",
                      check->status == DL_CHECK_FAIL ? "failure" : "skipped",
                      escape(arena, check->detail));
    }
    dl_buf_printf(xml, "      <system-out>%s%s%s</system-out>\n    </testcase>\n",
                  escape(arena, check->detail), check->path ? "\n" : "",
                  check->path ? escape(arena, check->path) : "");
}

const char *dl_check_to_junit(dl_arena *arena, const dl_check_report *report)
{
    unsigned counts[3] = {0};
    double seconds = 0;
    DL_EACH (check, &report->checks) {
        counts[check->status]++;
        seconds += check->seconds;
    }
    dl_buf xml = {.arena = arena};
    dl_buf_printf(&xml,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
                  "  <testsuite name=\"dlenv selftest\" tests=\"%u\" failures=\"%u\" errors=\"0\""
                  " skipped=\"%u\" time=\"%.3f\">\n",
                  (unsigned)report->checks.len, counts[DL_CHECK_FAIL], counts[DL_CHECK_SKIP],
                  seconds);
    DL_EACH (check, &report->checks) {
        add_case(&xml, check);
    }
    dl_buf_puts(&xml, "  </testsuite>\n</testsuites>\n");
    return dl_buf_str(&xml);
}
