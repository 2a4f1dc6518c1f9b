/* install.sh and install.bat. They contain nothing from the lock, so nothing needs quoting. */
#include "parts.h"

void dl_parts_add_launcher(dl_arena *arena, const dl_target *target, dl_parts *parts)
{
    if (target->os == DL_WINDOWS) {
        /* Use CRLF: cmd can fail to find labels in a file whose lines end in LF alone. */
        const char *text = dl_embedded_text("src/bundle/assets/install.bat");
        DL_PUSH(arena, parts,
                (dl_part){.path = "install.bat", .text = dl_replace(arena, text, "\n", "\r\n")});
    } else {
        const char *text = dl_embedded_text("src/bundle/assets/install.sh");
        DL_PUSH(arena, parts, (dl_part){.path = "install.sh", .text = text, .executable = true});
    }
}
