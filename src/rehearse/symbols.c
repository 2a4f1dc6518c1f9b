/* Checks the symbol versions that a binary needs from the system, and its torch and NCCL
 * symbols. */
#include "stack.h"

#define HASH_DIGITS 8

/* The newest version with that label that a binary needs, or NULL. */
static const char *newest_version(const binary *file, const char *label)
{
    const char *newest = NULL;
    DL_EACH (version, &file->versions) {
        if (!dl_starts(*version, label)) {
            continue;
        }
        const char *number = *version + strlen(label);
        if (*number >= '0' && *number <= '9' &&
            (!newest || dl_compare_dotted(number, newest) > 0)) {
            newest = number;
        }
    }
    return newest;
}

static bool needs_any(const binary *file, const char *patterns)
{
    DL_EACH (name, &file->needed) {
        if (matches_any(patterns, *name)) {
            return true;
        }
    }
    return false;
}

const char *needed_version(const stack *self, const library *file, const char *label)
{
    const char *version = newest_version(file->binary, label);
    if (!version) {
        return NULL;
    }
    /* The versions may be needed from a copy in the stack, which uses the same labels. */
    if (dl_eq(label, "GLIBC_")) {
        if (needs_any(file->binary, "libc-* libm-* libmvec-*")) {
            return NULL;
        }
        return version;
    }
    const dl_artifact *python = dl_lock_python(self->lock);
    bool has_own = (python && !python->carry_only) || dl_map_get(&self->named, "libstdc++.so.6");
    if (has_own || needs_any(file->binary, "libstdc++-*")) {
        return NULL;
    }
    return version;
}

void check_versions(const stack *self, const library *file, loading *into)
{
    const struct {
        const char *label, *library, *present;
    } parts[] = {{"GLIBC_", "glibc", self->target->glibc},
                 {"GLIBCXX_", "libstdc++", self->target->glibcxx},
                 {"CXXABI_", "libstdc++", self->target->cxxabi}};
    for (size_t i = 0; i < DL_COUNT(parts); i++) {
        const char *needed = NULL;
        if (parts[i].present) {
            needed = needed_version(self, file, parts[i].label);
        }
        if (!needed || dl_compare_dotted(needed, parts[i].present) <= 0) {
            continue;
        }
        dl_fault fault = {
            .kind = "glibc",
            .package = file->package->artifact,
            .file = file->shown,
            .text = dl_format(self->arena, "%s: %s needs %s%s, and the target's %s ends at %s",
                              file->package->title, file->shown, parts[i].label, needed,
                              parts[i].library, parts[i].present),
            .remedy = "ask for a build for older systems, or carry a newer libstdc++ with "
                      "--conda-package libstdcxx",
            .is_of_release = true,
        };
        if (i == 0) {
            fault.remedy = "ask for an older release, or build it on a system like the target";
        }
        DL_PUSH(self->arena, &into->faults, fault);
        return;
    }
}

static int by_value(const void *left, const void *right)
{
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    return (a > b) - (a < b);
}

/* Collects the exports of every library, since any may already be loaded and supply a symbol. */
static void gather_exports(stack *self)
{
    DL_PUSH(self->arena, &self->exports, 0);
    DL_EACH (file, &self->libraries) {
        const char *text = (*file)->binary ? (*file)->binary->exports : "";
        for (size_t left = strlen(text); left >= HASH_DIGITS; left -= HASH_DIGITS) {
            char digits[HASH_DIGITS + 1] = "";
            memcpy(digits, text + left - HASH_DIGITS, HASH_DIGITS);
            DL_PUSH(self->arena, &self->exports, (uint32_t)strtoul(digits, NULL, 16));
        }
    }
    DL_SORT(&self->exports, by_value);
}

/* The library that should have the symbol, if the stack has it and all its symbols are known. */
static const library *provider_of(const stack *self, const char *symbol)
{
    static const char *const of_nccl[] = {"libnccl.so.2", NULL};
    static const char *const of_torch[] = {"libtorch_cpu.so", "torch_cpu.dll", "libc10.so",
                                           "c10.dll",         "libtorch.so",   NULL};
    const library *found = NULL;
    for (const char *const *name = dl_starts(symbol, "nccl") ? of_nccl : of_torch; *name && !found;
         name++) {
        found = dl_map_get(&self->named, *name);
    }
    if (!found || !found->binary) {
        return NULL;
    }
    DL_EACH (file, &found->package->binaries) {
        if (!(*file)->binary->has_symbols) {
            return NULL;
        }
    }
    return found;
}

static const char *find_missing(stack *self, const library *file)
{
    /* Give up if the binary needs an unknown library, which could have any symbol. */
    DL_EACH (name, &file->binary->needed) {
        if (!dl_map_get(&self->named, stack_key(self, self->arena, *name)) &&
            !known_is_base(self, *name) && !known_row(self, "system", *name, NULL) &&
            !known_row(self, "nvidia", *name, NULL)) {
            return NULL;
        }
    }
    if (self->exports.len == 0) {
        gather_exports(self);
    }
    DL_EACH (symbol, &file->binary->imports) {
        uint32_t hash = symbol_hash(*symbol);
        if (!bsearch(&hash, self->exports.items, self->exports.len, sizeof hash, by_value) &&
            provider_of(self, *symbol)) {
            return *symbol;
        }
    }
    return NULL;
}

void check_symbols(stack *self, library *file, loading *into)
{
    if (self->is_partial || file->binary->imports.len == 0) {
        return;
    }
    if (!file->has_checked_symbols) {
        file->missing_symbol = find_missing(self, file);
        file->has_checked_symbols = true;
    }
    if (!file->missing_symbol) {
        return;
    }
    const stack_package *provider = provider_of(self, file->missing_symbol)->package;
    dl_fault fault = {
        .kind = "symbol",
        .package = file->package->artifact,
        .file = file->shown,
        .text = dl_format(self->arena, "%s: %s needs the symbol %.200s, which %s lacks",
                          file->package->title, file->shown, file->missing_symbol, provider->title),
        .remedy =
            dl_format(self->arena,
                      "ask for the %s that it was built with, or for a build "
                      "of %s for %s",
                      provider->artifact->name, file->package->artifact->name, provider->title),
        .is_of_release = true,
    };
    DL_PUSH(self->arena, &into->faults, fault);
}
