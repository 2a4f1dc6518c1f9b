/* Finding the volumes of one set that are present, and checking them against the index. */
#ifndef DLENV_SRC_VOLUME_SET_H
#define DLENV_SRC_VOLUME_SET_H

#include "layout.h"

typedef struct {
    const char *name;
    const char *dir;
    size_t count;
    const char **paths; /* for each volume; NULL if it is absent */
    dl_strs foreign;    /* names of other sets' volumes in the folder */
} vol_set;

/* Finds the set that `path` belongs to. Of several in a folder, picks the one with the most
 * volumes. */
dl_status vol_set_find(dl_arena *arena, const char *path, vol_set *set, dl_error *err);
/* Reads the index from `path`, and requires it to be this set's. */
dl_status vol_set_layout(dl_arena *arena, const vol_set *set, const char *path, vol_layout *layout,
                         dl_buf *head, dl_error *err);
/* Returns a volume's file name, or the expected name if it is absent. */
const char *vol_set_volume_name(dl_arena *arena, const vol_set *set, size_t volume);

/* Checks the present volumes on every core, and sets sound[i] for each good one. With `dir`, their
 * pieces are also written to the files below it, and flushed. */
dl_status vol_set_read(const dl_events *events, const vol_set *set, vol_layout *layout,
                       const char *dir, bool *sound, dl_error *err);

#endif
