/* How the library tells its caller what is going on. Any thread may emit an event. */
#ifndef DLENV_BASE_EVENT_H
#define DLENV_BASE_EVENT_H

#include <stdint.h>

#include "dlenv/base/error.h"

typedef enum {
    DL_EVENT_DETAIL, /* for --verbose */
    DL_EVENT_STEP,
    DL_EVENT_WARNING,
    DL_EVENT_PROGRESS, /* the task named by `text` has reached `done` */
    DL_EVENT_FINISHED, /* the task has ended, in success or failure */
} dl_event_kind;

/* Valid only during the call that delivers it. */
typedef struct {
    dl_event_kind kind;
    const char *text;
    uint64_t done, total; /* bytes; a total of 0 is unknown */
} dl_event;

typedef struct {
    void (*emit)(void *user, const dl_event *event); /* thread-safe; NULL drops events */
    void *user;
} dl_events;

void dl_detail(const dl_events *events, const char *format, ...) DL_PRINTF(2, 3);
void dl_step(const dl_events *events, const char *format, ...) DL_PRINTF(2, 3);
void dl_warn(const dl_events *events, const char *format, ...) DL_PRINTF(2, 3);
/* Cheap enough to call for every block: the receiver decides when to draw. */
void dl_progress(const dl_events *events, const char *task, uint64_t done, uint64_t total);
void dl_finished(const dl_events *events, const char *task);

#endif
