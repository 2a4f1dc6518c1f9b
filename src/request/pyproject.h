/* The state of reading one pyproject.toml. The reader's arena owns all of it. */
#ifndef DLENV_SRC_REQUEST_PYPROJECT_H
#define DLENV_SRC_REQUEST_PYPROJECT_H

#include "project.h"

/* The project that -r names, or one that it depends on by its folder. */
typedef struct {
    const dl_toml *root;
    const char *name;      /* or NULL */
    bool in_workspace;     /* the workspace's sources and indexes apply to it */
    bool has_main;         /* its own dependencies have been added */
    dl_map extras, groups; /* those added so far */
} project;

typedef struct {
    project_reader *r;
    uv_workspace workspace;
    dl_map projects; /* by the real path of their folder */
    size_t depth;
    declaration declared;
} walk;

/* The list that a dependency is in. */
typedef struct {
    project *project;
    const char *extra, *group;
} section;

/* pyproject.c */

/* Returns the project whose pyproject.toml is `root`, which is made on first use. */
project *pyproject_open(walk *w, const dl_toml *root);
/* Reads a PEP 508 string. False if it is not for the target, and after a fault. */
bool pyproject_requirement(walk *w, const section *in, const dl_toml *item, dl_want *want);

/* pyproject_uv.c */

/* Returns the entry of [tool.uv.sources] that applies to `name`, or NULL. */
const dl_toml *choose_uv_source(walk *w, const section *in, const char *name);
/* Points the want at uv's source for it. Returns false after a fault. */
bool apply_uv_source(walk *w, const project *p, const dl_toml *source, dl_want *want);
/* Adds uv's sources as constraints, since only a build can tell which of them the project needs. */
void add_sources_as_constraints(walk *w, project *p);
/* uv's sources apply to the project's build requirements too. */
void bind_build_requirements(walk *w, project *p);
/* Adds uv's constraints, overrides and exclusions. An override replaces every requirement on its
 * project, so one whose marker excludes the target leaves the project out. */
void add_uv_rules(walk *w, project *p);

#endif
