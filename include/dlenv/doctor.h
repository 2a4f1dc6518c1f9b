/* The doctor: finds the broken link in the chain from GPU to framework, on any machine. It changes
 * nothing. Its text for each fault, and the errors that it recognises, are in catalog/doctor. */
#ifndef DLENV_DOCTOR_H
#define DLENV_DOCTOR_H

#include "dlenv/catalog.h"
#include "dlenv/check.h"

#define DL_EXPLAIN_LIMIT (4 * DL_MIB)

typedef enum {
    DL_LINK_GPU,
    DL_LINK_DRIVER,
    DL_LINK_TOOLKIT,
    DL_LINK_CUDNN,
    DL_LINK_FRAMEWORK,
    DL_LINKS
} dl_link_id;

/* An absent link need not be a fault: wheels bring their own libraries. */
typedef enum { DL_LINK_ABSENT, DL_LINK_OK, DL_LINK_BROKEN } dl_link_state;

typedef struct {
    dl_link_state state;
    dl_strs found; /* a line for each thing that is there */
} dl_link;

typedef struct {
    const char *id; /* "driver-too-old" */
    dl_link_id link;
    bool is_fault;  /* false for a mere note */
    bool set_aside; /* it is unrelated to the error being explained */
    const char *title;
    dl_strs evidence;
    const char *advice;
    dl_strs commands; /* for this system's shell */
} dl_finding;

/* The copy of a library that the loader picks. */
typedef struct {
    const char *name;
    const char *user; /* "programs", or "python" for the environment's wheels */
    const char *path;
    const char *why;
    dl_strs hidden; /* the other copies, in the loader's order */
} dl_loaded;

typedef struct {
    dl_link links[DL_LINKS];
    DL_VEC(dl_finding) findings; /* in the order of the chain */
    DL_VEC(dl_loaded) libraries;
    DL_VEC(dl_variable) variables; /* only variables that affect the loader and CUDA */
    const char *system;
    dl_strs meanings;  /* the meaning of each error recognised in the text to explain */
    dl_strs ruled_out; /* faults that can cause those errors, but that this machine does not have */
} dl_diagnosis;

typedef struct {
    dl_check_request subject; /* its `quick` and `required` are not used */
    const dl_prefix *prefix;  /* or NULL */
    const char *explain;      /* a pasted error, or NULL */
} dl_doctor_request;

/* A fault is a result, not an error. No text in the diagnosis holds a password or token. */
dl_status dl_diagnose(dl_arena *arena, const dl_context *context, const dl_catalog *catalog,
                      const dl_doctor_request *request, dl_diagnosis *diagnosis, dl_error *err);

/* The first fault that is not set aside, or NULL. */
const dl_finding *dl_first_fault(const dl_diagnosis *diagnosis);
/* "gpu", "driver", "toolkit", "cudnn" or "framework". */
const char *dl_link_name(dl_link_id link) DL_NONNULL;
void dl_diagnosis_to_json(const dl_diagnosis *diagnosis, cJSON *object);

#endif
