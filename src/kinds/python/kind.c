/* conda's installers in a lock. */
#include "../rows.h"

bool dl_is_python(const dl_artifact *artifact)
{
    return artifact->kind == DL_KIND_PYTHON;
}

const dl_artifact *dl_lock_python(const dl_lock *lock)
{
    return dl_lock_find(lock, DL_KIND_PYTHON, NULL);
}

bool dl_python_asks_licence(const dl_artifact *artifact)
{
    (void)artifact;
    return true;
}

void dl_python_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts)
{
    DL_EACH (artifact, &lock->artifacts) {
        if (artifact->kind == DL_KIND_PYTHON) {
            DL_PUSH(arena, parts, dl_format(arena, "%s %s", artifact->name, artifact->version));
        }
    }
}

const char *dl_python_manual_step(dl_arena *arena, const dl_lock *lock, const dl_artifact *artifact)
{
    if (lock->target.os == DL_WINDOWS) {
        return dl_format(arena, "Run Installers\\%s.", artifact->file);
    }
    return dl_format(arena, "bash Installers/%s -b -p PYTHON_DIR", artifact->file);
}

/* conda's installers refuse a path with these characters. On Windows, Anaconda's own accept a
 * space, and Miniforge's does not. */
const char *dl_python_refused_in_path(const dl_artifact *artifact, dl_os os)
{
    if (os != DL_WINDOWS) {
        return " ";
    }
    if (dl_eq(artifact->name, "miniforge")) {
        return "^%!=,() ";
    }
    return "^%!=,()";
}

dl_strs dl_pip_patterns(dl_arena *arena)
{
    return DL_STRS(arena, "lib/python*/site-packages/pip/*", "lib/python*/site-packages/pip-*",
                   "Lib/site-packages/pip/*", "Lib/site-packages/pip-*", "bin/pip", "bin/pip3*",
                   "Scripts/pip.exe", "Scripts/pip3*.exe");
}
