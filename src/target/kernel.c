/* A target's kernel: its JSON form, and what it lacks for building a driver. */
#include "dlenv/target/kernel.h"

#include <ctype.h>

#define LONGEST_WORD 128

static const struct {
    const char *key;
    size_t offset;
} flags[] = {
    {"headers", offsetof(dl_kernel, has_headers)},
    {"make", offsetof(dl_kernel, has_make)},
    {"dkms", offsetof(dl_kernel, has_dkms)},
    {"mokutil", offsetof(dl_kernel, has_mokutil)},
    {"secure_boot", offsetof(dl_kernel, secure_boot)},
    {"nouveau", offsetof(dl_kernel, nouveau)},
    {"nvswitch", offsetof(dl_kernel, nvswitch)},
};

static bool is_word(const char *text)
{
    for (const char *c = text; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr("._+~-", *c)) {
            return false;
        }
    }
    return isalnum((unsigned char)text[0]) && strlen(text) <= LONGEST_WORD;
}

bool dl_is_kernel_release(const char *text)
{
    return text && isdigit((unsigned char)text[0]) && is_word(text);
}

dl_status dl_kernel_from_json(dl_arena *arena, const cJSON *json, dl_kernel *kernel, dl_error *err)
{
    *kernel = (dl_kernel){0};
    if (!json || cJSON_IsNull(json)) {
        return DL_OK;
    }
    const char *release = dl_json_str(json, "release");
    const char *built_with = dl_json_str(json, "built_with");
    const char *compiler = dl_json_str(json, "compiler");
    if (!dl_is_kernel_release(release)) {
        return dl_fail(err, DL_EUSAGE,
                       "the kernel's \"release\" must be like \"6.8.0-45-generic\"");
    }
    if (built_with && !dl_is_kernel_release(built_with)) {
        return dl_fail(err, DL_EUSAGE, "the kernel's \"built_with\" must be like \"12.3.0\"");
    }
    if (compiler && !(dl_starts(compiler, "gcc") && is_word(compiler))) {
        return dl_fail(err, DL_EUSAGE, "the kernel's \"compiler\" must be like \"gcc-12\"");
    }
    kernel->release = dl_strdup(arena, release);
    kernel->built_with = dl_strdup(arena, built_with);
    kernel->compiler = dl_strdup(arena, compiler);
    for (size_t i = 0; i < DL_COUNT(flags); i++) {
        *(bool *)((char *)kernel + flags[i].offset) = dl_json_bool(json, flags[i].key);
    }
    return DL_OK;
}

void dl_kernel_to_json(const dl_kernel *kernel, cJSON *target)
{
    if (!kernel->release) {
        return;
    }
    cJSON *object = dl_json_add_object(target, "kernel");
    dl_json_add_str(object, "release", kernel->release);
    dl_json_add_str(object, "built_with", kernel->built_with);
    dl_json_add_str(object, "compiler", kernel->compiler);
    for (size_t i = 0; i < DL_COUNT(flags); i++) {
        bool value = *(const bool *)((const char *)kernel + flags[i].offset);
        dl_json_add_bool(object, flags[i].key, value);
    }
}

dl_strs dl_kernel_lacks(dl_arena *arena, const dl_kernel *kernel)
{
    dl_strs lacking = {0};
    if (!kernel->release) {
        return lacking;
    }
    if (!kernel->has_headers) {
        DL_PUSH(arena, &lacking,
                dl_format(arena, "the kernel's headers (linux-headers-%s or kernel-devel-%s)",
                          kernel->release, kernel->release));
    }
    if (!kernel->compiler && kernel->built_with) {
        int major = (int)strcspn(kernel->built_with, ".");
        DL_PUSH(arena, &lacking,
                dl_format(arena, "gcc %.*s (it compiled the kernel)", major, kernel->built_with));
    } else if (!kernel->compiler) {
        DL_PUSH(arena, &lacking, "gcc");
    }
    if (!kernel->has_make) {
        DL_PUSH(arena, &lacking, "make");
    }
    if (kernel->secure_boot && !kernel->has_mokutil) {
        DL_PUSH(arena, &lacking, "mokutil (Secure Boot is on)");
    }
    return lacking;
}
