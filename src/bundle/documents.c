/* The text files of a bundle. They depend on the lock alone, so that a bundle is reproducible. */
#include "parts.h"

static void describe_needs(dl_buf *out, const dl_lock *lock)
{
    dl_buf_printf(out, "WHAT THE TARGET NEEDS\n\n  Planned for: %s\n",
                  dl_target_describe(out->arena, &lock->target));
    if (lock->min_driver) {
        dl_buf_printf(out, "  An NVIDIA driver, version %s or later. This bundle installs none.\n",
                      lock->min_driver);
    } else if (!dl_lock_has_only_sets(lock)) {
        dl_buf_puts(out, "  An NVIDIA driver. This bundle installs none.\n");
    }
    if (dl_lock_compat(lock)) {
        dl_buf_printf(out, "  With forward compatibility, one of these branches will do: %s.\n",
                      dl_join(out->arena, &dl_lock_compat(lock)->accepts, ", "));
    }
    if (dl_lock_package(lock, NULL) && !dl_lock_python(lock) && !dl_lock_conda(lock, "python")) {
        dl_buf_printf(out, "  Python %s, which is not in this bundle.\n",
                      dl_or(lock->target.python, "3"));
    }
    DL_EACH (note, &lock->notes) {
        dl_buf_printf(out, "  Note: %s\n", *note);
    }
    DL_EACH (refusal, &lock->forced) {
        dl_buf_printf(out, "  Overridden with --force: %s\n", *refusal);
    }
}

static bool asks_licence(const dl_lock *lock)
{
    DL_EACH (artifact, &lock->artifacts) {
        const dl_kind_row *kind = &dl_kinds[artifact->kind];
        if (kind->asks_licence && kind->asks_licence(artifact)) {
            return true;
        }
    }
    return false;
}

static void describe_install(dl_buf *out, const dl_lock *lock, bool is_update, bool has_tools)
{
    bool windows = lock->target.os == DL_WINDOWS;
    dl_buf_printf(out, "\nINSTALL\n\n  %s\n\n",
                  windows ? "install.bat --prefix DIR\n  DIR\\activate.bat"
                          : "sh install.sh --prefix DIR\n  . DIR/activate");
    dl_buf_puts(out, "The first verifies this folder, installs it and tests the GPU. The second "
                     "sets up\none terminal to use it.\n");
    if (asks_licence(lock)) {
        dl_buf_puts(out, "dlenv asks before it accepts an installer's licence; in a script, add "
                         "--accept-licenses.\n");
    }
    if (is_update) {
        dl_buf_puts(out,
                    "This is an update: it leaves out dlenv and the files in " DL_BUNDLE_OMITTED
                    ". Activate\nthe earlier bundle's prefix first, and name it as DIR; for a new "
                    "prefix, add\n--base EARLIER_BUNDLE.\n");
    } else if (!has_tools) {
        dl_buf_puts(out, "This bundle does not carry dlenv: it must be on the target's PATH.\n");
    }
}

/* Adds commands that reinstall each wheel that must win a file shared with other wheels, since pip
 * gives a shared file to the wheel installed last. */
static void add_winners_steps(dl_arena *arena, const dl_lock *lock, dl_strs *steps)
{
    dl_strs winners = {0};
    dl_wheel_order wheels = dl_lock_wheel_order(arena, lock);
    for (size_t i = wheels.len; i-- > 0;) {
        const dl_artifact *wheel = wheels.items[i];
        if (dl_strs_has(&winners, wheel->name)) {
            DL_PUSH(arena, steps,
                    dl_format(arena,
                              "python -m pip install --no-index --no-deps --force-reinstall %s",
                              dl_bundle_path(arena, wheel)));
        }
        DL_EACH (name, &wheel->yields_to) {
            dl_strs_add(arena, &winners, *name);
        }
    }
}

static void describe_manual_steps(dl_buf *out, const dl_lock *lock)
{
    dl_strs steps =
        DL_STRS(out->arena, lock->target.os == DL_WINDOWS
                                ? "Compare `certutil -hashfile FILE SHA256` with SHA256SUMS."
                                : "sha256sum -c SHA256SUMS");
    DL_EACH (artifact, &lock->artifacts) {
        if (!artifact->carry_only && dl_kinds[artifact->kind].manual_step) {
            dl_strs_add(out->arena, &steps,
                        dl_kinds[artifact->kind].manual_step(out->arena, lock, artifact));
        }
    }
    add_winners_steps(out->arena, lock, &steps);
    dl_buf_puts(out, "\nINSTALL WITHOUT DLENV\n\n");
    for (size_t i = 0; i < steps.len; i++) {
        dl_buf_printf(out, "  %zu. %s\n", i + 1, steps.items[i]);
    }
}

static void describe_contents(dl_buf *out, const dl_lock *lock, const dl_map *omitted)
{
    dl_buf_puts(out, "\nCONTENTS\n\n");
    DL_EACH (artifact, &lock->artifacts) {
        dl_buf_printf(out, "  %10s  %s%s%s\n",
                      artifact->size > 0 ? dl_format_size(out->arena, artifact->size) : "",
                      dl_bundle_path(out->arena, artifact),
                      dl_map_get(omitted, artifact->sha256) ? "  (not carried)" : "",
                      artifact->origin == DL_DIGEST_FIRST_DOWNLOAD
                          ? "  (digest recorded at first download)"
                          : "");
    }
    dl_buf_puts(out, "\n" DL_LOCK_FILE " pins these files, and " DL_BUNDLE_SBOM
                     " gives their origins and "
                     "licences.\nNVIDIA's and Anaconda's terms limit passing their files on: read "
                     "them before you\nshare this folder outside your organisation.\n");
}

dl_kind_documents dl_documents_of_kinds(dl_arena *arena, const dl_lock *lock)
{
    dl_kind_documents documents = {0};
    for (dl_kind kind = 0; kind < DL_KINDS; kind++) {
        if (dl_kinds[kind].document) {
            dl_kinds[kind].document(arena, lock, &documents);
        }
    }
    return documents;
}

void dl_parts_add_documents(dl_arena *arena, const dl_lock *lock, const dl_artifacts *omitted,
                            bool has_tools, dl_parts *parts)
{
    dl_map omitted_files = {0};
    dl_sums sums = {0};
    DL_EACH (artifact, omitted) {
        dl_map_put(arena, &omitted_files, artifact->sha256, artifact);
        DL_PUSH(arena, &sums, (dl_sum){dl_bundle_path(arena, artifact), artifact->sha256});
    }
    if (sums.len > 0) {
        DL_PUSH(arena, parts, (dl_part){DL_BUNDLE_OMITTED, .text = dl_sums_text(arena, &sums)});
    }

    dl_buf out = {.arena = arena};
    dl_buf_printf(&out, "An offline GPU stack%s%s, bundled by dlenv " DLENV_VERSION ".\n\n",
                  lock->recipe ? ", " : "", dl_or(lock->recipe, ""));
    describe_needs(&out, lock);
    describe_install(&out, lock, omitted->len > 0, has_tools);
    describe_manual_steps(&out, lock);
    describe_contents(&out, lock, &omitted_files);
    const char *readme = dl_printable(arena, dl_buf_str(&out));
    if (lock->target.os == DL_WINDOWS) {
        readme = dl_replace(arena, readme, "\n", "\r\n");
    }

    DL_PUSH(arena, parts, (dl_part){"README.txt", .text = readme});
    DL_PUSH(arena, parts, (dl_part){DL_LOCK_FILE, .text = dl_lock_text(arena, lock)});
    DL_PUSH(arena, parts,
            (dl_part){DL_BUNDLE_REQUIREMENTS, .text = dl_lock_requirements(arena, lock, NULL)});
    DL_PUSH(arena, parts, (dl_part){DL_BUNDLE_SBOM, .text = dl_lock_sbom(arena, lock)});
    dl_kind_documents documents = dl_documents_of_kinds(arena, lock);
    DL_EACH (document, &documents) {
        DL_PUSH(arena, parts, (dl_part){document->path, .text = document->text});
    }
}
