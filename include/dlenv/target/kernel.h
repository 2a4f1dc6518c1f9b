/* The facts about a Linux kernel that matter for installing NVIDIA's driver. */
#ifndef DLENV_TARGET_KERNEL_H
#define DLENV_TARGET_KERNEL_H

#include "dlenv/platform.h"

/* The other fields are valid only if `release` is set. */
typedef struct {
    const char *release;    /* "6.8.0-45-generic" */
    const char *built_with; /* the version of the gcc that compiled it, or NULL */
    const char *compiler;   /* what can compile its modules: "gcc", "gcc-12", or NULL */
    bool has_headers, has_make, has_dkms, has_mokutil;
    bool secure_boot;
    bool nouveau; /* the nouveau driver is loaded */
    bool nvswitch;
} dl_kernel;

/* Copies the strings, and checks that they are safe in a command. Accepts a NULL `json`. Errors are
 * DL_EUSAGE. */
dl_status dl_kernel_from_json(dl_arena *arena, const cJSON *json, dl_kernel *kernel, dl_error *err);
/* Adds "kernel" to a target's object, if it is known. */
void dl_kernel_to_json(const dl_kernel *kernel, cJSON *target);
bool dl_is_kernel_release(const char *text);

/* Lists, in words, what the machine lacks for building and loading the driver's modules. */
dl_strs dl_kernel_lacks(dl_arena *arena, const dl_kernel *kernel);

#endif
