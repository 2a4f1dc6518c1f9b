/* A target's interpreter: its version, and the wheel tags that it installs. */
#include "scan.h"

/* Stand-ins for a glibc or a patch release that the target leaves open: above any real release. */
#define ANY_GLIBC 99
#define LATE_PATCH 99

static void add_manylinux(dl_arena *arena, const char *arch, uint64_t minor, dl_strs *platforms)
{
    DL_PUSH(arena, platforms, dl_format(arena, "manylinux_2_%" PRIu64 "_%s", minor, arch));
    if (minor == 17) {
        DL_PUSH(arena, platforms, dl_format(arena, "manylinux2014_%s", arch));
    } else if (minor == 12) {
        DL_PUSH(arena, platforms, dl_format(arena, "manylinux2010_%s", arch));
    } else if (minor == 5) {
        DL_PUSH(arena, platforms, dl_format(arena, "manylinux1_%s", arch));
    }
}

static dl_status add_linux_platforms(dl_arena *arena, const char *arch, const char *glibc,
                                     dl_strs *platforms, dl_error *err)
{
    uint64_t oldest = dl_eq(arch, "x86_64") ? 5 : 17;
    DL_PUSH(arena, platforms, dl_format(arena, "linux_%s", arch));
    if (!glibc) {
        /* With no glibc given, prefer the oldest: those wheels run on the most machines. */
        for (uint64_t minor = oldest; minor <= ANY_GLIBC; minor++) {
            add_manylinux(arena, arch, minor, platforms);
        }
        return DL_OK;
    }
    uint64_t newest = 0;
    dl_strs fields = dl_split(arena, glibc, '.');
    if (fields.len < 2 || !dl_eq(fields.items[0], "2") || !dl_parse_u64(fields.items[1], &newest) ||
        newest > ANY_GLIBC) {
        return dl_fail(err, DL_EUSAGE, "`%s` is not a version of glibc such as 2.28", glibc);
    }
    for (uint64_t minor = newest; minor >= oldest; minor--) {
        add_manylinux(arena, arch, minor, platforms);
    }
    return DL_OK;
}

static void add_tags(dl_arena *arena, dl_python *python, const char *interpreter, const char *abi,
                     const dl_strs *platforms)
{
    DL_EACH (platform, platforms) {
        DL_PUSH(arena, &python->tags, dl_format(arena, "%s-%s-%s", interpreter, abi, *platform));
    }
}

/* Adds py310, py3, py39 ... py30, in that order. */
static void add_generic_tags(dl_arena *arena, dl_python *python, int minor,
                             const dl_strs *platforms)
{
    for (int older = minor; older >= 0; older--) {
        add_tags(arena, python, dl_format(arena, "py3%d", older), "none", platforms);
        if (older == minor) {
            add_tags(arena, python, "py3", "none", platforms);
        }
    }
}

static void rank_tags(dl_arena *arena, dl_python *python, const dl_strs *platforms)
{
    int minor = (int)python->python.release[1];
    const char *cp = dl_format(arena, "cp3%d", minor);
    add_tags(arena, python, cp, minor < 8 ? dl_format(arena, "%sm", cp) : cp, platforms);
    add_tags(arena, python, cp, "abi3", platforms);
    add_tags(arena, python, cp, "none", platforms);
    for (int older = minor - 1; older >= 2; older--) {
        add_tags(arena, python, dl_format(arena, "cp3%d", older), "abi3", platforms);
    }
    add_generic_tags(arena, python, minor, platforms);

    dl_strs any = {0};
    DL_PUSH(arena, &any, "any");
    add_tags(arena, python, cp, "none", &any);
    add_generic_tags(arena, python, minor, &any);
    DL_EACH (tag, &python->tags) {
        dl_map_put(arena, &python->ranks, *tag, (const void *)tag);
    }
}

dl_status dl_python_init(dl_arena *arena, dl_os os, const char *arch, const char *version,
                         const char *glibc, dl_python *python, dl_error *err)
{
    *python = (dl_python){.os = os, .arch = arch};
    dl_version given;
    if (!version || !dl_version_parse(arena, version, &given) || given.release_len < 2 ||
        given.release_len > 3 || given.release[0] != 3 || given.release[1] < 3 ||
        given.release[1] > 99) {
        return dl_fail(err, DL_EUSAGE, "`%s` is not a version of Python such as 3.10 or 3.10.12",
                       dl_or(version, ""));
    }
    python->any_patch = given.release_len == 2;
    dl_version_parse(arena,
                     dl_format(arena, "3.%" PRIu64 ".%" PRIu64, given.release[1],
                               python->any_patch ? LATE_PATCH : given.release[2]),
                     &python->python);

    dl_strs platforms = {0};
    if (os == DL_WINDOWS) {
        DL_PUSH(arena, &platforms, dl_eq(arch, "x86_64") ? "win_amd64" : "win_arm64");
    } else {
        DL_TRY(add_linux_platforms(arena, arch, glibc, &platforms, err));
    }
    python->platform = platforms.items[0];
    rank_tags(arena, python, &platforms);
    return DL_OK;
}

bool dl_python_admits(const dl_python *python, const char *requires_python)
{
    DL_SCRATCH(scratch);
    dl_specifier specifier;
    dl_error ignored;
    return !requires_python ||
           pep_specifier_parse(scratch, requires_python, true, &specifier, &ignored) != DL_OK ||
           dl_specifier_matches(&specifier, &python->python);
}

dl_python pep_python_at(dl_arena *arena, const dl_python *python, unsigned patch)
{
    dl_python exact = *python;
    exact.any_patch = false;
    dl_version_parse(arena, dl_format(arena, "3.%" PRIu64 ".%u", python->python.release[1], patch),
                     &exact.python);
    return exact;
}

bool dl_python_may_be_too_old(const dl_python *python, const char *requires_python)
{
    if (!python->any_patch || !requires_python) {
        return false;
    }
    DL_SCRATCH(scratch);
    dl_specifier specifier;
    dl_error ignored;
    if (pep_specifier_parse(scratch, requires_python, true, &specifier, &ignored) != DL_OK) {
        return false;
    }
    dl_python first = pep_python_at(scratch, python, 0);
    DL_EACH (clause, &specifier) {
        /* != is not a lower bound: it only excludes one buggy release. */
        bool is_floor =
            clause->op == DL_OP_GE || clause->op == DL_OP_COMPATIBLE || clause->op == DL_OP_GT;
        if (is_floor && dl_version_compare(&clause->version, &first.python) > 0) {
            return true;
        }
    }
    return false;
}

dl_strs dl_python_shut_out(dl_arena *arena, const dl_python *python, const char *requires_python)
{
    dl_strs releases = {0};
    dl_specifier specifier;
    dl_error ignored;
    if (!python->any_patch || !requires_python ||
        pep_specifier_parse(arena, requires_python, true, &specifier, &ignored) != DL_OK) {
        return releases;
    }
    const char *line = dl_major_minor(arena, python->python.text);
    DL_EACH (clause, &specifier) {
        if (clause->op == DL_OP_NE && dl_dotted_starts(clause->version.text, line)) {
            DL_PUSH(arena, &releases, clause->version.text);
        }
    }
    return releases;
}
