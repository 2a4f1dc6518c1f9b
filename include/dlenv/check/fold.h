/* The self-tests of many nodes, side by side. The arena owns every result. */
#ifndef DLENV_CHECK_FOLD_H
#define DLENV_CHECK_FOLD_H

#include "dlenv/base.h"

typedef struct {
    const char *name;
    const char *result; /* "pass", "fail", "no-gpu", or "no report" */
    const char *reason; /* of the first failure, or NULL */
    dl_map facts;       /* maps "gpu0 kernel" to "pass", "driver" to "pass 550.90.07" */
    dl_strs keys;       /* the keys of `facts` */
} dl_node;
typedef DL_VEC(dl_node) dl_nodes;

/* Adds a node for each `selftest --json` report in the text, which may have other lines between
 * them, as a job's log does. A text with no report adds one node called `name`, whose result is "no
 * report". */
void dl_fold_read(dl_arena *arena, const char *text, const char *name, dl_nodes *nodes);

/* Nodes whose reports agree. */
typedef struct {
    dl_strs names;
    const dl_node *sample;
    dl_strs differences; /* how it differs from the first group, in words */
} dl_node_group;
typedef DL_VEC(dl_node_group) dl_node_groups;

/* Groups the nodes whose reports agree, largest group first. The groups point into `nodes`. */
dl_node_groups dl_fold(dl_arena *arena, const dl_nodes *nodes);

#endif
