/* The models and data of a lock's "request". */
#ifndef DLENV_SRC_REQUEST_MODELS_H
#define DLENV_SRC_REQUEST_MODELS_H

#include "dlenv/request.h"

void models_store(dl_arena *arena, const dl_plan_request *request, cJSON *object);
/* Adds the lock's models and data to the request, except those that it names itself. */
dl_status models_recall(dl_arena *arena, dl_plan_request *request, const cJSON *object,
                        dl_error *err);
/* Removes the models and data with that normalised name. Returns whether there were any. */
bool models_drop(dl_arena *arena, dl_plan_request *request, const char *name);

#endif
