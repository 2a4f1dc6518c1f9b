/* The version part of a spec: ">=1.2,<2|3.*". */
#ifndef DLENV_SRC_CONDA_RANGE_H
#define DLENV_SRC_CONDA_RANGE_H

#include "dlenv/conda.h"

/* Returns NULL if `text` is malformed. It must have no spaces. */
const dl_conda_range *conda_range_parse(dl_arena *arena, const char *text);
bool conda_range_admits(const dl_conda_range *range, const char *version);

#endif
