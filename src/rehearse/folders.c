/* Which folders of wheels activation puts on the library path. */
#include "stack.h"

/* Returns a library that a binary now finds through its RUNPATH, and that `folder` would shadow; or
 * NULL. The library path takes precedence over a RUNPATH, though not over an RPATH. */
static const library *hidden_by(const stack *self, const char *folder)
{
    DL_SCRATCH(scratch);
    DL_EACH (file, &self->libraries) {
        const binary *contents = (*file)->binary;
        for (size_t i = 0; contents && contents->is_runpath && i < contents->needed.len; i++) {
            const char *name = contents->needed.items[i];
            const library *instead =
                dl_map_get(&self->at_path, dl_path_join(scratch, folder, name));
            const library *now = instead ? find_on_search_path(self, *file, name) : NULL;
            if (now && now != instead) {
                return now;
            }
        }
    }
    return NULL;
}

void make_findable(const stack *self, const stack_package *user, const library *wanted)
{
    const char *folder = dl_path_parent(self->arena, wanted->path);
    const char *shown = dl_path_parent(self->arena, wanted->shown);
    const char *name = dl_path_name(wanted->shown);
    bool can_be_named = dl_is_library_folder(shown) && stack_shown(self, folder) != folder;
    const library *hidden = can_be_named ? hidden_by(self, folder) : NULL;
    if (!can_be_named || hidden) {
        stack_say(self, &self->result->warnings,
                  "%s finds %s only if it is loaded first: %s stays off the library path%s%s",
                  user->title, name, shown, hidden ? ", where it would hide " : "",
                  hidden ? hidden->shown : "");
        return;
    }
    dl_strs *folders = &wanted->package->artifact->library_folders;
    dl_strs_add(self->arena, folders, shown);
    dl_strs_sort(folders);
}
