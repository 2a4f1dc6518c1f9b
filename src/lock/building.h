/* Reading, writing and checking an artifact's "built_from", "install" and "conda" fields. */
#ifndef DLENV_SRC_LOCK_BUILDING_H
#define DLENV_SRC_LOCK_BUILDING_H

#include "dlenv/lock.h"

void lock_write_building(const dl_artifact *artifact, cJSON *object);
void lock_read_building(dl_arena *arena, const cJSON *object, dl_artifact *artifact);
dl_status lock_check_building(const dl_artifact *artifact, dl_error *err);

/* conda.c */
void lock_write_conda(const dl_artifact *artifact, cJSON *object);
void lock_read_conda(dl_arena *arena, const cJSON *object, dl_artifact *artifact);

/* format.c */
/* These two add nothing for an empty list, or for false. */
void lock_add_list(cJSON *object, const char *key, const dl_strs *list);
void lock_add_flag(cJSON *object, const char *key, bool set);
dl_digest_origin lock_read_origin(const cJSON *object);

#endif
