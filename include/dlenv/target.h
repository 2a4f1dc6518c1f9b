/* The machine that a stack is planned for. Whatever is unknown is NULL, 0 or empty. */
#ifndef DLENV_TARGET_H
#define DLENV_TARGET_H

#include "dlenv/platform.h"
#include "dlenv/target/kernel.h"

#define DL_MAX_GPUS 256
/* The newest lock format. It is defined here because a lock can also be read as a target file. */
#define DL_LOCK_FORMAT 2
/* Used in place of a GPU name that was truncated or is not valid. */
#define DL_UNNAMED_GPU "unnamed GPU"

/* At least one of the name and the capability is known. */
typedef struct {
    const char *name;
    const char *capability;   /* "8.9" */
    const char *architecture; /* "Kepler"; used where the capability is unknown */
    uint64_t memory;          /* in bytes */
} dl_gpu;

typedef struct {
    dl_os os;
    const char *arch;   /* "x86_64" or "aarch64" */
    const char *glibc;  /* "2.35" */
    const char *python; /* "3.10" or "3.10.12" */
    const char *driver; /* "550.90.07"; under WSL2, the Windows driver's */
    bool wsl;
    /* The newest symbol versions of its libstdc++: "3.4.30" for GLIBCXX, "1.3.13" for CXXABI. */
    const char *glibcxx, *cxxabi;
    /* The library names that its loader finds. Stored in a probe's file, but not in a lock. */
    dl_strs libraries;
    DL_VEC(dl_gpu) gpus;
    /* Set where the target stands for several machines, and so lists each kind of GPU only once:
     * the smallest total GPU memory of any of those machines. */
    uint64_t least_gpu_memory;
    /* As named by dl_probe_build_tools. Stored in a probe's file, but not in a lock. */
    bool knows_build_tools;
    dl_strs build_tools;
    bool knows_pythons;
    dl_strs pythons;  /* the version of each Python that it has */
    const char *gcc;  /* its version */
    dl_kernel kernel; /* stored in a lock only if the lock carries a driver */
} dl_target;

/* "linux" or "windows". */
const char *dl_os_name(dl_os os) DL_NONNULL;

/* The system whose driver numbers apply: Windows under WSL2. */
dl_os dl_target_driver_os(const dl_target *target);
/* Returns the total memory of one machine's GPUs, or 0 if unknown. */
uint64_t dl_target_gpu_memory(const dl_target *target);
/* Cleans an untrusted card name into one short printable line. Returns NULL for NULL. */
const char *dl_gpu_name(dl_arena *arena, const char *text);
/* Whether the version has three numbers. Only Linux drivers do, though some have two. Accepts
 * NULL. */
bool dl_is_linux_driver(const char *version);
/* Whether the text is like "8.9". Accepts NULL. */
bool dl_is_capability(const char *text);
/* Whether the text is like "Ada Lovelace". Accepts NULL. */
bool dl_is_architecture_name(const char *text);

/* Checks a user's text and sets "os", "arch", "glibc", "python" or "driver" from it. */
dl_status dl_target_set(dl_arena *arena, dl_target *target, const char *field, const char *text,
                        dl_error *err);
/* Reads and checks the fields above from a target file's root or a lock's "target". Strings are
 * copied. `what` names the file in errors. */
dl_status dl_target_from_json(dl_arena *arena, const cJSON *json, const char *what,
                              dl_target *target, dl_error *err);
/* Adds the known fields to `object`. */
void dl_target_to_json(const dl_target *target, cJSON *object);
/* One line for people: "linux x86_64, glibc 2.35, Python 3.10, driver 550.90.07, GPU 8.9". */
const char *dl_target_describe(dl_arena *arena, const dl_target *target) DL_NONNULL;
/* "NVIDIA H100 (9.0)", "GT 710 (Kepler)", or "GPU 9.0" without a name. */
const char *dl_gpu_describe(dl_arena *arena, const dl_gpu *gpu) DL_NONNULL;

#endif
