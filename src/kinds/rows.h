/* The functions and objects that each kind's folder provides for its row in kinds.c. */
#ifndef DLENV_SRC_KINDS_ROWS_H
#define DLENV_SRC_KINDS_ROWS_H

#include "dlenv/lock.h"

void dl_cuda_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
const char *dl_cuda_manual_step(dl_arena *arena, const dl_lock *lock, const dl_artifact *artifact);
bool dl_cuda_is_installer(const dl_artifact *artifact);
/* NVIDIA's installer for Linux does not start without this library. */
#define DL_RUNFILE_LIBRARY "libxml2.so.2"
/* False where the machine's libraries are unknown. */
bool dl_lacks_runfile_library(const dl_target *machine);
extern const dl_chooser dl_cuda_chooser;
extern const dl_placer dl_nvidia_placer;

void dl_cudnn_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
const char *dl_cudnn_manual_step(dl_arena *arena, const dl_lock *lock, const dl_artifact *artifact);
extern const dl_chooser dl_cudnn_chooser;

void dl_product_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
const char *dl_product_manual_step(dl_arena *arena, const dl_lock *lock,
                                   const dl_artifact *artifact);
dl_status dl_product_check(const dl_artifact *artifact, dl_error *err);
extern const dl_chooser dl_product_chooser;

void dl_compat_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
const char *dl_compat_manual_step(dl_arena *arena, const dl_lock *lock,
                                  const dl_artifact *artifact);
dl_status dl_compat_check(const dl_artifact *artifact, dl_error *err);
extern const dl_chooser dl_compat_chooser;
/* Places the Windows runtime DLLs too. */
extern const dl_placer dl_driver_placer;

#define DL_DRIVER_NAME "nvidia-driver"
#define DL_FABRIC_MANAGER "fabricmanager"
/* From this branch on, NVIDIA recommends its open kernel modules wherever they run. */
#define DL_FIRST_OPEN_BRANCH 560
bool dl_needs_open_modules(const dl_target *target);
bool dl_needs_proprietary_modules(const dl_target *target);
bool dl_takes_open_modules(const dl_target *target, const char *driver);
void dl_driver_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
void dl_driver_document(dl_arena *arena, const dl_lock *lock, dl_kind_documents *documents);
extern const dl_chooser dl_driver_chooser;

const char *dl_runtime_manual_step(dl_arena *arena, const dl_lock *lock,
                                   const dl_artifact *artifact);
extern const dl_chooser dl_runtime_chooser;

void dl_python_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
const char *dl_python_manual_step(dl_arena *arena, const dl_lock *lock,
                                  const dl_artifact *artifact);
bool dl_python_asks_licence(const dl_artifact *artifact);
const char *dl_python_refused_in_path(const dl_artifact *artifact, dl_os os);
/* Patterns for pip's files, below python/, conda/ or venv/. pip prompts users to upgrade it, so its
 * files never count as the user's. */
dl_strs dl_pip_patterns(dl_arena *arena);
extern const dl_chooser dl_python_chooser;
extern const dl_placer dl_python_placer;

/* The folder of a bundle that is a conda channel. */
#define DL_CONDA_CHANNEL "Conda"
void dl_conda_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
const char *dl_conda_manual_step(dl_arena *arena, const dl_lock *lock, const dl_artifact *artifact);
void dl_conda_document(dl_arena *arena, const dl_lock *lock, dl_kind_documents *documents);
dl_status dl_conda_check(const dl_artifact *artifact, dl_error *err);
const char *dl_conda_refused_in_path(const dl_artifact *artifact, dl_os os);
extern const dl_chooser dl_conda_chooser;
extern const dl_placer dl_conda_placer;

void dl_wheel_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
const char *dl_wheel_manual_step(dl_arena *arena, const dl_lock *lock, const dl_artifact *artifact);
extern const dl_chooser dl_wheel_chooser;
extern const dl_placer dl_wheel_placer;

void dl_source_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
const char *dl_source_manual_step(dl_arena *arena, const dl_lock *lock,
                                  const dl_artifact *artifact);
/* The path of an editable project's source, relative to site-packages. */
const char *dl_editable_tree(dl_arena *arena, dl_os os, const char *name);
extern const dl_chooser dl_source_chooser;
extern const dl_chooser dl_build_wheel_chooser;

void dl_set_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
const char *dl_set_manual_step(dl_arena *arena, const dl_lock *lock, const dl_artifact *file);
dl_status dl_set_check(const dl_artifact *file, dl_error *err);
extern const dl_chooser dl_model_chooser, dl_dataset_chooser, dl_data_chooser;
extern const dl_placer dl_set_placer;

#define DL_BASE_MANIFEST "image-manifest"
void dl_base_summarize(dl_arena *arena, const dl_lock *lock, dl_strs *parts);
void dl_base_document(dl_arena *arena, const dl_lock *lock, dl_kind_documents *documents);
dl_status dl_base_check(const dl_artifact *blob, dl_error *err);
extern const dl_chooser dl_base_chooser;

#endif
