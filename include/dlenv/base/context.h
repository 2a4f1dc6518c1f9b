/* The settings of one run. The caller owns them, and must keep them alive while they are in use. */
#ifndef DLENV_BASE_CONTEXT_H
#define DLENV_BASE_CONTEXT_H

#include "dlenv/base/event.h"
#include "dlenv/base/json.h"

typedef struct {
    const char *home;    /* absolute; may not exist yet, and may be read-only */
    const cJSON *config; /* HOME/config.json, or an empty object */
    bool offline;        /* open no socket */
    dl_events events;
} dl_context;

#endif
