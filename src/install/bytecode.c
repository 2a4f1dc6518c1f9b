/* Compiles the new modules to bytecode, with up to one Python process per core. */
#include "engine.h"

/* Compiling this much source takes about as long as starting a Python. */
#define LEAST_PER_PROCESS (64 * DL_KIB)

typedef struct {
    dl_buf names; /* module paths relative to the area, one per line */
    uint64_t bytes;
    dl_command command;
} share;

typedef struct {
    const job *job;
    share *shares;
} compiling;

static int largest_first(const void *a, const void *b)
{
    uint64_t first = (*(const placement *const *)a)->entry.size;
    uint64_t second = (*(const placement *const *)b)->entry.size;
    return (first < second) - (first > second);
}

static dl_status run_share(void *user, size_t index, dl_error *err)
{
    const compiling *self = user;
    return job_run(self->job, self->shares[index].command,
                   (program_notes){.title = "compiling the bytecode"}, err);
}

static dl_status prepare_share(const job *owner, const area *where, const char *python, share *each,
                               dl_error *err)
{
    dl_arena *arena = owner->arena;
    const char *list = dl_journal_stage(owner->journal, owner->dir);
    const char *final = dl_path_join(arena, owner->record.dir, where->name);
    DL_TRY(write_staged(list, dl_buf_str(&each->names), each->names.len, false, err));
    DL_TRY(job_python_command(owner, python, "src/install/assets/compile.py", &each->command, err));
    DL_PUSH(arena, &each->command.argv, dl_path_native(arena, where->stage));
    DL_PUSH(arena, &each->command.argv, dl_path_native(arena, final));
    DL_PUSH(arena, &each->command.argv, dl_path_native(arena, list));
    return DL_OK;
}

dl_status job_compile_bytecode(const job *owner, const area *where, const char *python,
                               dl_error *err)
{
    DL_SCRATCH(scratch);
    DL_VEC(const placement *) modules = {0};
    uint64_t total = 0;
    DL_EACH (item, &owner->layout) {
        const placement *each = *item;
        if (each->early && !each->kept && dl_path_below(where->name, each->entry.path) &&
            strstr(each->entry.path, "/site-packages/") && dl_ends(each->entry.path, ".py")) {
            DL_PUSH(scratch, &modules, each);
            total += each->entry.size;
        }
    }
    if (modules.len == 0) {
        return DL_OK;
    }
    size_t count = (size_t)DL_MIN(total / LEAST_PER_PROCESS + 1, dl_cpu_count());
    compiling work = {owner, DL_ARRAY(scratch, share, count)};
    for (size_t i = 0; i < count; i++) {
        work.shares[i].names.arena = scratch;
    }
    DL_SORT(&modules, largest_first);
    DL_EACH (module, &modules) {
        share *lightest = work.shares;
        for (size_t i = 1; i < count; i++) {
            if (work.shares[i].bytes < lightest->bytes) {
                lightest = &work.shares[i];
            }
        }
        lightest->bytes += (*module)->entry.size + DL_KIB; /* even an empty file takes time */
        dl_buf_printf(&lightest->names, "%s\n", dl_path_below(where->name, (*module)->entry.path));
    }
    for (size_t i = 0; i < count; i++) {
        DL_TRY(prepare_share(owner, where, python, &work.shares[i], err));
    }
    dl_step(&owner->context->events, "Compiling %zu module%s", modules.len, dl_plural(modules.len));
    if (dl_parallel(count, count, run_share, &work, err) != DL_OK) {
        if (!dl_interrupted() && !*err->hint) {
            dl_error_hint(err, "--no-bytecode leaves that out");
        }
        return dl_failure(err->status);
    }
    return DL_OK;
}
