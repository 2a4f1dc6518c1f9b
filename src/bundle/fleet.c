#include "dlenv/bundle/fleet.h"

#include "dlenv/target/fleet.h"
#include "parts.h"

const char *dl_bundle_lock_path(dl_arena *arena, size_t index)
{
    if (index == 0) {
        return DL_LOCK_FILE;
    }
    return dl_format(arena, DL_BUNDLE_LOCKS "/%zu/" DL_LOCK_FILE, index + 1);
}

const char *dl_fleet_describe(dl_arena *arena, const dl_locks *locks)
{
    dl_buf text = {.arena = arena};
    for (size_t i = 0; i < locks->len; i++) {
        dl_buf_printf(&text, "\n  %-18s  %s", dl_bundle_lock_path(arena, i),
                      dl_target_describe(arena, &locks->items[i].target));
    }
    return dl_buf_str(&text);
}

static bool is_older(const char *version, const char *floor)
{
    return version && floor && dl_compare_dotted(version, floor) < 0;
}

static bool is_for_system(const dl_lock *lock, const dl_target *machine)
{
    return lock->target.os == machine->os && dl_eq(lock->target.arch, machine->arch);
}

static bool runs_on(const dl_lock *lock, const dl_target *machine)
{
    DL_EACH (gpu, &machine->gpus) {
        if (gpu->capability && !dl_target_has_gpu(&lock->target, gpu)) {
            return false;
        }
    }
    const char *driver = dl_lock_driver_over(lock, machine->driver);
    return is_for_system(lock, machine) && !is_older(driver, lock->min_driver);
}

/* Scores how well a lock suits the machine; higher is better. Two locks of a fleet may differ in
 * just one of these criteria. */
static int match(const dl_lock *lock, const dl_target *machine)
{
    DL_SCRATCH(scratch);
    const char *python = dl_major_minor(scratch, lock->target.python);
    bool is_default = dl_eq(python, dl_major_minor(scratch, machine->python));
    bool has_python = is_default || dl_lock_python(lock) || dl_lock_conda(lock, "python");
    DL_EACH (version, &machine->pythons) {
        has_python |= dl_eq(python, dl_major_minor(scratch, *version));
    }
    bool has_glibc = !is_older(machine->glibc, lock->target.glibc);
    bool has_driver = !is_older(machine->driver, lock->target.driver);
    const bool by_weight[] = {
        has_python, has_glibc,
        has_driver, lock->target.wsl == machine->wsl,
        is_default, dl_eq(lock->target.kernel.release, machine->kernel.release)};
    int score = 0;
    for (size_t i = 0; i < DL_COUNT(by_weight); i++) {
        score = 2 * score + by_weight[i];
    }
    return score;
}

/* Breaks a tie: the lock planned for the newer driver, or else glibc, has the newer stack. */
static bool is_for_newer(const dl_lock *lock, const dl_lock *other)
{
    if (!dl_eq(lock->target.driver, other->target.driver)) {
        return is_older(other->target.driver, lock->target.driver);
    }
    return is_older(other->target.glibc, lock->target.glibc);
}

dl_status dl_fleet_choose(const dl_locks *locks, const dl_target *machine, size_t *index,
                          dl_error *err)
{
    DL_SCRATCH(scratch);
    const dl_lock *best = NULL, *of_system = NULL;
    size_t for_system = 0;
    bool is_tied = false;
    DL_EACH (lock, locks) {
        if (is_for_system(lock, machine)) {
            of_system = lock;
            for_system++;
        }
        if (!runs_on(lock, machine)) {
            continue;
        }
        int lead = best ? match(lock, machine) - match(best, machine) : 1;
        if (lead >= 0) {
            is_tied = lead == 0;
        }
        if (lead > 0 || (lead == 0 && is_for_newer(lock, best))) {
            best = lock;
        }
    }
    if (for_system == 1) { /* take it even if unfit: install's own checks explain a misfit best */
        best = of_system;
    }
    if (!best) {
        dl_error_set(err, DL_ENOFIT, "none of the bundle's locks was planned for %s:%s",
                     dl_target_describe(scratch, machine), dl_fleet_describe(scratch, locks));
        return dl_hint(err, "make the bundle again with this machine's --host too, or name one "
                            "with --lock");
    }
    if (is_tied && machine->gpus.len == 0) {
        dl_error_set(err, DL_EUSAGE, "this machine shows no GPU, by which to choose a lock:%s",
                     dl_fleet_describe(scratch, locks));
        return dl_hint(err, "name one with --lock");
    }
    *index = (size_t)(best - locks->items);
    return DL_OK;
}

static dl_part *find_part(const dl_parts *parts, const char *path)
{
    DL_EACH (part, parts) {
        if (dl_eq(part->path, path)) {
            return part;
        }
    }
    return NULL;
}

/* Adds one more system's programs and launcher. Its notices are renamed if they would clash. */
static bool add_system(dl_arena *arena, const dl_context *context, const dl_target *target,
                       dl_parts *parts)
{
    dl_parts added = {0};
    bool has_tools = dl_parts_add_tools(arena, context, target, &added);
    dl_parts_add_launcher(arena, target, &added);
    DL_EACH (part, &added) {
        if (find_part(parts, part->path)) {
            part->path = dl_format(arena, "Tools/NOTICES-%s.txt", dl_os_name(target->os));
        }
        DL_PUSH(arena, parts, *part);
    }
    return has_tools;
}

/* Regenerates the documents in each kind's folder to list every lock's files, as locks share it. */
static void describe_shared_folders(dl_arena *arena, const dl_locks *locks, dl_parts *parts)
{
    dl_artifacts all = {0};
    dl_map seen = {0};
    DL_EACH (lock, locks) {
        DL_EACH (artifact, &lock->artifacts) {
            const char *path = dl_bundle_path(arena, artifact);
            if (!dl_map_get(&seen, path)) {
                dl_map_put(arena, &seen, path, artifact);
                DL_PUSH(arena, &all, *artifact);
            }
        }
    }
    DL_EACH (lock, locks) {
        dl_lock merged = *lock;
        merged.artifacts = all;
        dl_kind_documents documents = dl_documents_of_kinds(arena, &merged);
        DL_EACH (document, &documents) {
            dl_part *part = find_part(parts, document->path);
            if (part && strchr(part->path, '/')) {
                part->text = document->text;
            }
        }
    }
}

void dl_parts_add_fleet(dl_arena *arena, const dl_context *context, const dl_locks *locks,
                        bool has_tools, dl_parts *parts)
{
    bool has_system[2] = {false, false}, system_has_tools[2] = {has_tools, has_tools};
    has_system[locks->items[0].target.os] = true;
    for (size_t i = 1; i < locks->len; i++) {
        const dl_lock *lock = &locks->items[i];
        dl_os os = lock->target.os;
        if (!has_system[os]) {
            has_system[os] = true;
            system_has_tools[os] = add_system(arena, context, &lock->target, parts);
        }
        dl_parts documents = {0};
        dl_parts_add_documents(arena, lock, &(dl_artifacts){0}, system_has_tools[os], &documents);
        const char *folder = dl_path_parent(arena, dl_bundle_lock_path(arena, i));
        DL_EACH (document, &documents) {
            if (!strchr(document->path, '/')) {
                DL_PUSH(
                    arena, parts,
                    (dl_part){dl_path_join(arena, folder, document->path), .text = document->text});
            } else if (!find_part(parts, document->path)) {
                DL_PUSH(arena, parts, *document);
            }
        }
    }
    describe_shared_folders(arena, locks, parts);
    const char *preface = dl_format(
        arena,
        "This bundle has a lock for each group of machines, and the install picks its own:\n%s\n\n"
        "What follows is about the first. Each other has a README.txt beside it, whose paths\n"
        "start from this folder, but for its requirements.txt.\n\n",
        dl_printable(arena, dl_fleet_describe(arena, locks)));
    if (locks->items[0].target.os == DL_WINDOWS) {
        preface = dl_replace(arena, preface, "\n", "\r\n");
    }
    dl_part *readme = find_part(parts, "README.txt");
    readme->text = dl_format(arena, "%s%s", preface, readme->text);
}
