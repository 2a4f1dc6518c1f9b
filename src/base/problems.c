#include "dlenv/base/problems.h"

#include <string.h>

/* Bytes of the message reserved for naming the problems whose full text does not fit. */
#define ROOM_FOR_THE_REST 1000

void dl_problems_add(dl_arena *arena, dl_problems *problems, const char *subject,
                     const dl_error *err)
{
    if (problems->len == DL_MOST_PROBLEMS) {
        return;
    }
    DL_EACH (other, problems) {
        if (dl_eq(other->message, err->message)) {
            return;
        }
    }
    DL_PUSH(arena, problems,
            {err->status, dl_strdup(arena, subject), dl_strdup(arena, err->message),
             dl_strdup(arena, err->hint)});
}

dl_status dl_problems_report(const dl_problems *problems, dl_error *err)
{
    if (problems->len == 0) {
        return DL_OK;
    }
    const dl_problem *first = problems->items;
    if (problems->len == 1) {
        dl_error_set(err, first->status, "%s", first->message);
        return dl_hint(err, "%s", first->hint);
    }
    DL_SCRATCH(scratch);
    dl_buf out = {.arena = scratch};
    dl_strs rest = {0};
    const char *last_hint = NULL;
    dl_buf_printf(&out,
                  "there are %s%zu problems:", problems->len == DL_MOST_PROBLEMS ? "at least " : "",
                  problems->len);
    DL_EACH (each, problems) {
        const char *hint = dl_eq(each->hint, last_hint) ? "as above" : each->hint;
        const char *entry = *each->hint
                                ? dl_format(scratch, "\n%s\n  hint: %s", each->message, hint)
                                : dl_format(scratch, "\n%s", each->message);
        if (each != first && out.len + strlen(entry) > sizeof err->message - ROOM_FOR_THE_REST) {
            DL_PUSH(scratch, &rest, each->subject);
            continue;
        }
        dl_buf_puts(&out, entry);
        last_hint = each->hint;
    }
    if (rest.len) {
        dl_buf_printf(&out, "\nand also: %s", dl_join(scratch, &rest, ", "));
    }
    return dl_fail(err, first->status, "%s", dl_buf_str(&out));
}
