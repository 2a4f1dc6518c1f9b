#ifndef DLENV_SRC_REQUEST_REQUIREMENT_H
#define DLENV_SRC_REQUEST_REQUIREMENT_H

#include "dlenv/request.h"

/* source.c */

bool request_is_vcs(const char *where);
/* Whether the name ends like that of a source archive. */
bool request_is_archive(const char *path);
/* Turns want->requirement.url, which is not a wheel's, into want->source. */
dl_status request_parse_source(dl_arena *arena, const char *folder, dl_want *want, dl_error *err);

/* Adds a requirement from the command line. */
dl_status request_add_argument(dl_arena *arena, dl_plan_request *request, const char *word,
                               dl_error *err);
/* Debian's and Ubuntu's venvs list a pkg-resources 0.0.0, which is a part of their setuptools. */
static inline bool request_is_debian_artefact(const char *name, const dl_version *version)
{
    return version && dl_eq(name, "pkg-resources") && dl_eq(version->text, "0.0.0");
}

#endif
