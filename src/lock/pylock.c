/* A lock's wheels as pylock.toml (PEP 751). */
#include "dlenv/lock.h"

/* Quotes text for TOML. A JSON string from cJSON is also a valid TOML basic string. */
static const char *quoted(dl_arena *arena, const char *text)
{
    cJSON *holder = dl_json_new(arena);
    dl_json_add_str(holder, "text", text);
    return dl_trim(arena, dl_json_print(arena, dl_json_get(holder, "text")));
}

static void add_environment(dl_buf *out, const dl_target *target)
{
    bool windows = target->os == DL_WINDOWS;
    const char *machine = target->arch;
    if (windows && machine) {
        machine = dl_eq(machine, "aarch64") ? "ARM64" : "AMD64";
    }
    dl_buf_printf(out, "environments = [\"sys_platform == '%s'", windows ? "win32" : "linux");
    if (machine) {
        dl_buf_printf(out, " and platform_machine == '%s'", machine);
    }
    dl_buf_puts(out, "\"]\n");
    dl_strs python = dl_fields(out->arena, dl_or(target->python, ""), ".");
    if (python.len >= 2) {
        dl_buf_printf(out, "requires-python = \"==%s.%s.*\"\n", python.items[0], python.items[1]);
    }
}

static void add_package(dl_buf *out, const dl_artifact *wheel, const char *place)
{
    dl_buf_printf(out, "\n[[packages]]\nname = \"%s\"\nversion = \"%s\"\n", wheel->name,
                  wheel->version);
    if (wheel->needs.len > 0) {
        dl_buf_printf(out, "dependencies = [{name = \"%s\"}]\n",
                      dl_join(out->arena, &wheel->needs, "\"}, {name = \""));
    }
    dl_buf_printf(out, "\n[[packages.wheels]]\nname = \"%s\"\n%s = %s\n", wheel->file,
                  strstr(place, "://") ? "url" : "path", quoted(out->arena, place));
    if (wheel->size > 0) {
        dl_buf_printf(out, "size = %" PRIu64 "\n", wheel->size);
    }
    dl_buf_printf(out, "hashes = {sha256 = \"%s\"}\n", wheel->sha256);
}

const char *dl_lock_pylock(dl_arena *arena, const dl_lock *lock, const dl_strs *places)
{
    dl_buf out = {.arena = arena};
    dl_buf_puts(&out, "lock-version = \"1.0\"\ncreated-by = \"dlenv\"\n");
    add_environment(&out, &lock->target);
    if (!dl_lock_wheel(lock, NULL)) {
        dl_buf_puts(&out, "packages = []\n");
    }
    for (size_t i = 0; i < lock->artifacts.len; i++) {
        if (dl_is_wheel(&lock->artifacts.items[i])) {
            add_package(&out, &lock->artifacts.items[i], places->items[i]);
        }
    }
    return dl_buf_str(&out);
}
